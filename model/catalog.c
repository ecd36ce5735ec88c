#include "model/catalog.h"

#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>

/* web-constants/embed.cmake defines these. */
extern const unsigned char bs_profile_metrics[];
extern const size_t bs_profile_metrics_size;

static pthread_once_t loaded = PTHREAD_ONCE_INIT;
static json_t *entries;
static char *listing;

static void load(void)
{
    entries = json_loadb((const char *)bs_profile_metrics, bs_profile_metrics_size, JSON_REJECT_DUPLICATES, NULL);
    json_t *metrics = json_array();
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at))
        json_array_append(metrics, json_object_iter_value(at));
    json_t *reply = json_pack("{s:o}", "metrics", metrics);
    listing = json_dumps(reply, JSON_COMPACT);
    json_decref(reply);
    if (!entries || !listing)
        abort(); /* the file is part of the program */
}

bs_metric_kind bs_catalog_kind(bs_slice id)
{
    pthread_once(&loaded, load);
    const json_t *entry = json_object_getn(entries, (const char *)id.data, id.size);
    const char *kind = json_string_value(json_object_get(entry, "kind"));
    return kind && strcmp(kind, "gauge") == 0 ? BS_METRIC_GAUGE : BS_METRIC_SUM;
}

bool bs_catalog_averages(bs_slice id)
{
    return bs_slice_starts_with(id, BS_S("jvm_")) && bs_catalog_kind(id) == BS_METRIC_GAUGE;
}

bs_slice bs_catalog_json(void)
{
    pthread_once(&loaded, load);
    return bs_slice_of(listing);
}
