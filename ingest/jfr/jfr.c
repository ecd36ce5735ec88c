#include "ingest/jfr/jfr.h"

#include "base/stat.h"
#include "ingest/jfr/converter.h"

BS_COUNTER(dropped_chunks, "basalt_jfr_dropped_chunks_total", "Last chunks of recordings that were never flushed.")

typedef struct {
    const bs_upload *upload;
    bs_jfr_half half;
    bs_jfr_labels contexts;
    bs_batches *out;

    bs_jfr_file file;
    bs_jfr_inherited inherited;
    bool labelled;
    bs_slice event; /* the value of the label jfr_event */
    bs_labels labels;
} decoder;

static bs_code choose_labels(decoder *d, bs_slice event, bs_error *err)
{
    bs_labels request;
    if (bs_upload_labels(d->upload, d->upload->app, &request, err) != BS_OK)
        return err->code;
    bs_label *items = bs_arena_array(d->upload->arena, bs_label, request.count + 1);
    if (!items)
        return bs_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < request.count; i++)
        if (!event.size || !bs_slice_is(request.items[i].name, "jfr_event"))
            items[count++] = request.items[i];
    if (event.size)
        items[count++] = (bs_label){BS_S("jfr_event"), event};
    d->labels = (bs_labels){items, count};
    d->event = event;
    d->labelled = true;
    return BS_OK;
}

static bs_code chunk_failure(const bs_jfr_chunk *chunk, bs_error *err)
{
    *err = chunk->error;
    return err->code;
}

static bs_code convert(decoder *d, bs_jfr_converter *c, bs_error *err)
{
    int64_t period = bs_jfr_read_settings(c);
    if (!d->labelled && choose_labels(d, d->inherited.event, err) != BS_OK)
        return err->code;
    c->labels = d->labels;
    if (d->half != BS_JFR_ONLY_RUNTIME && bs_jfr_add_profiles(c, period, err) != BS_OK)
        return bs_wrap(err, "JFR chunk %u", c->chunk->number);
    if (d->half != BS_JFR_ONLY_PROFILE)
        bs_jfr_add_runtime(c);
    if (c->chunk->failed)
        return chunk_failure(c->chunk, err);
    bs_batch batch;
    if (bs_builder_finish(c->builder, &batch, err) != BS_OK)
        return bs_wrap(err, "JFR chunk %u", c->chunk->number);
    return batch.row_count == 0 || bs_arena_push(d->upload->arena, d->out, batch) ? BS_OK : bs_no_memory(err);
}

static bs_code decode_chunk(decoder *d, bs_jfr_chunk *chunk, bs_error *err)
{
    bs_jfr_converter c = {
        .upload = d->upload,
        .contexts = &d->contexts,
        .inherited = &d->inherited,
        .chunk = chunk,
        .builder = bs_builder_new(d->upload),
    };
    bs_code code = c.builder && bs_jfr_converter_init(&c) ? convert(d, &c, err) : bs_no_memory(err);
    bs_jfr_converter_free(&c);
    bs_builder_free(c.builder);
    return code;
}

static bs_code decode_chunks(decoder *d, bs_slice recording, bs_error *err)
{
    d->file = (bs_jfr_file){.bytes = recording};
    d->inherited = (bs_jfr_inherited){0};
    bs_code code = BS_OK;
    for (bool more = true; more && code == BS_OK;) {
        bs_jfr_chunk chunk;
        more = bs_jfr_next_chunk(&d->file, d->upload->arena->budget, &chunk);
        code = more ? decode_chunk(d, &chunk, err) : chunk.failed ? chunk_failure(&chunk, err) : BS_OK;
        bs_jfr_close_chunk(&chunk);
    }
    return code;
}

bs_code bs_jfr_decode(const bs_upload *upload, bs_slice recording, bs_slice labels, bs_jfr_half half, bs_batches *out,
                      bs_error *err)
{
    decoder d = {.upload = upload, .half = half, .out = out};
    size_t before = out->count;
    bs_code code = bs_jfr_labels_read(upload->arena->budget, labels, &d.contexts, err);
    if (code == BS_OK)
        code = decode_chunks(&d, recording, err);
    /* Every series is labelled with the last chunk's event. That is the first chunk's too, unless files were joined. */
    if (code == BS_OK && !bs_slice_equal(d.event, d.inherited.event)) {
        out->count = before;
        code = choose_labels(&d, d.inherited.event, err);
        if (code == BS_OK)
            code = decode_chunks(&d, recording, err);
    }
    if (code == BS_OK && d.file.dropped)
        bs_stat_add(&dropped_chunks, 1);
    bs_jfr_labels_free(&d.contexts);
    return code;
}
