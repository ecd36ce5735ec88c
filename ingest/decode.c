#include "ingest/decode.h"

#include "ingest/perfetto/perfetto.h"
#include "ingest/pprof/pprof.h"
#include "ingest/speedscope/speedscope.h"
#include "ingest/text/text.h"

static bs_code decode_pprof(const bs_upload *upload, const bs_file *file, bs_batches *out, bool *timed, bs_error *err)
{
    if (file->content.size == 0)
        return BS_OK;
    bs_batch batch;
    bool own_time;
    if (bs_pprof_decode(upload, file->content, file->companion, &batch, &own_time, err) != BS_OK)
        return err->code;
    *timed |= own_time;
    return bs_arena_push(upload->arena, out, batch) ? BS_OK : bs_no_memory(err);
}

bs_code bs_file_decode(const bs_upload *upload, const bs_file *file, bs_batches *out, bool *timed, bs_error *err)
{
    *timed = upload->has_from;
    switch (file->format) {
    case BS_FORMAT_FOLDED:
        return bs_folded_decode(upload, file->content, out, err);
    case BS_FORMAT_LINES:
        return bs_lines_decode(upload, file->content, out, err);
    case BS_FORMAT_TREE:
        return bs_tree_decode(upload, file->content, out, err);
    case BS_FORMAT_TRIE:
        return bs_trie_decode(upload, file->content, out, err);
    case BS_FORMAT_PERF_SCRIPT:
        return bs_perf_script_decode(upload, file->content, out, err);
    case BS_FORMAT_SPEEDSCOPE:
        return bs_speedscope_decode(upload, file->content, out, err);
    case BS_FORMAT_PPROF:
        return decode_pprof(upload, file, out, timed, err);
    case BS_FORMAT_JFR:
        *timed |= upload->own_time;
        return bs_jfr_decode(upload, file->content, file->companion, file->half, out, err);
    case BS_FORMAT_PERFETTO:
        return bs_perfetto_decode(upload, file->content, file->json, out, err);
    case BS_FORMAT_UNKNOWN:
        break;
    }
    return bs_fail(err, BS_MALFORMED,
                   "the file is not a whole pprof profile, a JFR recording, a speedscope file, Perfetto's GC "
                   "statistics, folded stacks or the output of perf script");
}

bs_code bs_lone_file_decode(bs_arena *arena, const bs_ingest_limits *limits, bs_slice bytes, int64_t now,
                            bs_batches *out, bs_error *err)
{
    bs_upload upload = {
        .arena = arena,
        .limits = limits,
        .app = BS_S("adhoc"),
        .spy = BS_S("unknown"),
        .from = now,
        .until = now,
        .own_time = true,
        .detected = true,
    };
    bs_file file = {0};
    if (bs_upload_gunzip(&upload, bytes, &file.content, err) != BS_OK)
        return err->code;
    file.format = bs_detect_format(file.content);
    bool timed;
    return bs_file_decode(&upload, &file, out, &timed, err);
}
