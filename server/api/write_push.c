/* PusherService/Push: any number of pprof profiles, each under its own labels. */
#include "ingest/pprof/pprof.h"
#include "ingest/streams.h"
#include "proto/push.pb-c.h"
#include "server/api/write_set.h"

/* What each profile of a request counts as, beside its bytes and its labels' bytes, towards the limit on the whole. */
enum { PROFILE_COST = 4096, LABEL_COST = 64 };

typedef struct {
    bs_labels labels;
    bs_slice service;
    bs_digest digest;
    uint64_t cost;
} series_head;

static bool read_head(bs_call *call, const Push__V1__RawProfileSeries *series, series_head *out)
{
    bs_label *items = bs_arena_array(call->arena, bs_label, series->n_labels);
    if (!items)
        return false;
    *out = (series_head){.labels = {items, series->n_labels}, .digest = bs_digest_start(call), .cost = PROFILE_COST};
    for (size_t i = 0; i < series->n_labels; i++) {
        items[i] = (bs_label){bs_slice_of(series->labels[i]->name), bs_slice_of(series->labels[i]->value)};
        out->cost += items[i].name.size + items[i].value.size + LABEL_COST;
    }
    bs_labels_sort(items, series->n_labels);
    out->service = bs_request_service(out->labels);
    bs_digest_add_labels(&out->digest, out->labels);
    return true;
}

/* Adds to *spent what the profile took, whether or not it is accepted. */
static bs_code add_profile(bs_write_set *set, const series_head *head, bs_slice sent, uint64_t *spent, bs_error *err)
{
    enum { DEFLATE_MOST_EXPANSION = 1032 };
    bs_upload upload = bs_write_set_upload(set, head->service);
    bs_slice bytes;
    bs_code code = bs_upload_gunzip(&upload, sent, &bytes, err);
    *spent += head->cost + (code == BS_OK ? bytes.size : sent.size * DEFLATE_MOST_EXPANSION);
    if (code != BS_OK)
        return code;
    bs_digest digest = head->digest;
    bs_digest_add(&digest, bytes);
    upload.tie = (uint16_t)digest.low;
    bs_batches batches = {bs_arena_new(upload.arena, bs_batch), 1, 1};
    if (!batches.items)
        return bs_no_memory(err);
    bool timed;
    if (bs_pprof_decode_labelled(&upload, bytes, head->labels, batches.items, &timed, err) != BS_OK)
        return err->code;
    return bs_write_set_add(set, &upload, &batches, bytes.size, timed ? &digest : NULL, err);
}

static bs_code add_series(bs_write_set *set, const Push__V1__PushRequest *request, size_t index, uint64_t *spent,
                          bs_error *err)
{
    const Push__V1__RawProfileSeries *series = request->series[index];
    series_head head;
    if (!read_head(set->call, series, &head))
        return bs_no_memory(err);
    for (size_t i = 0; i < series->n_samples; i++) {
        if (*spent &&
            bs_limit_check(bs_call_limits(set->call, BS_S("")), BS_MAX_DECOMPRESSED_SIZE, *spent, err) != BS_OK) {
            bs_error cause = *err;
            return bs_fail(err, BS_INVALID, "nothing was stored, as the request's profiles together may take %s",
                           cause.message);
        }
        ProtobufCBinaryData sent = series->samples[i]->raw_profile;
        if (add_profile(set, &head, (bs_slice){sent.data, sent.len}, spent, err) == BS_OK)
            continue;
        bs_error_prefix(err, "series %zu (%.*s), profile %zu", index, BS_BRIEF(head.service), i);
        if (bs_write_set_refuse(set, head.service, err) != BS_OK)
            return err->code;
    }
    return BS_OK;
}

static bs_code handle_push(bs_call *call, const ProtobufCMessage *message, ProtobufCMessage **response, bs_error *err)
{
    (void)response; /* it is empty */
    const Push__V1__PushRequest *request = (const Push__V1__PushRequest *)message;
    bs_write_set set = {.call = call};
    uint64_t spent = 0;
    bs_code code = BS_OK;
    for (size_t i = 0; code == BS_OK && i < request->n_series; i++)
        code = add_series(&set, request, i, &spent, err);
    if (code == BS_OK && set.accepted + set.refused == 0)
        code = bs_fail(err, BS_INVALID, "no profiles received");
    if (code == BS_OK)
        code = bs_write_set_commit(&set, NULL, NULL, err);
    if (code == BS_OK && set.refused)
        code = bs_write_set_explain(&set, err);
    bs_write_set_free(&set);
    return code;
}

static const bs_route push_routes[] = {{
    .method = "POST",
    .path = "/push.v1.PusherService/Push",
    .access = BS_WRITE,
    .workers = BS_INGEST,
    .rpc = handle_push,
    .request = &push__v1__push_request__descriptor,
    .response = &push__v1__push_response__descriptor,
}};
BS_ROUTES(push_routes)
