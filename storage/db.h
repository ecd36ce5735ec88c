/* db.h: the storage engine: opening it and writing to it. source.h reads, and admin.h looks after it.
 * Every call is safe on any thread, and may wait on I/O or memory: never make one on an event loop. */
#pragma once

#include "base/clock.h"
#include "model/batch.h"
#include "model/selector.h"
#include "storage/store.h"

typedef struct bs_db bs_db;

typedef struct {
    bs_slice tenant;   /* empty for every tenant */
    bs_slice selector; /* empty for every series */
    int64_t age;       /* nanoseconds; 0 keeps for ever */
} bs_retention_rule;

typedef struct {
    const bs_retention_rule *rules; /* the first that matches a series decides; with none, it is kept */
    size_t rule_count;
    uint64_t max_bytes; /* past this the oldest blocks go; 0 for no limit */
} bs_retention;

/* How a node works on a bucket. Times are in nanoseconds. docs/cluster.md explains each. */
typedef struct {
    uint64_t cache_size;      /* on the local disk; 0 for no cache */
    int64_t segment_interval; /* between segments under load; 0 sends each as soon as the last is stored */
    int64_t segment_age, node_timeout, collect_after; /* 0 for the default */
} bs_cluster_options;

#define BS_CLUSTER_DEFAULTS                                                                                            \
    ((bs_cluster_options){UINT64_C(2) << 30, 250 * BS_MILLISECOND, 10 * BS_SECOND, BS_MINUTE, 10 * BS_MINUTE})

typedef struct {
    const char *data_dir; /* with a bucket, only a cache and scratch space */
    bs_store *bucket;     /* NULL keeps everything in data_dir. Borrowed */
    bs_budget *memory;    /* the root budget. Storage takes its shares from it and becomes its reclaimer */
    bs_fs *fs;            /* NULL for the system's */
    bs_clock *clock;      /* NULL for the system's */
    bs_cluster_options cluster;
    bs_retention retention;
    uint64_t min_free_disk; /* with less free, writes are refused */
    uint64_t head_size;     /* flush at this many bytes; 0 derives it from the memory limit */
    int64_t head_age;       /* flush after this many nanoseconds; 0 for 30 minutes */
    bool manual;            /* compact and apply retention only when asked: for offline commands and tests */
    /* A damaged log stops the start. With this, what precedes the damage is kept and the file moves to damaged/. */
    bool salvage_log;
} bs_db_options;

/* Locks the folder and recovers what was acknowledged. The options are copied. */
bs_code bs_db_open(const bs_db_options *options, bs_db **out, bs_error *err);
/* Flushes the head and frees the engine, even on failure, when the log still holds the data.
 * Every write must be done and every view closed. Accepts NULL. */
bs_code bs_db_close(bs_db *db, bs_error *err);

/* Names an upload for 15 minutes. The server derives it from everything that makes two uploads equal, the tenant
 * included, with a hash that is the same in every process. */
typedef struct {
    uint8_t bytes[12];
} bs_retry_key;

typedef struct {
    const bs_batch *batch;
    const bs_retry_key *retry_key; /* NULL if nothing is a retry of this batch */
} bs_write_item;

/* `err` is NULL once the write is durable and visible. Runs on any thread, perhaps before bs_db_write returns. */
typedef void (*bs_write_done)(void *context, const bs_error *err);

/* Stores the batches in one commit, whole or not at all. One whose retry key is known is skipped, and shares the
 * outcome of the original if that is still in flight. Nothing is borrowed after the call returns.
 * On BS_OK `done` is called exactly once. On any other result it is never called, and nothing is stored. */
bs_code bs_db_write(bs_db *db, bs_slice tenant, const bs_write_item *items, size_t count, bs_arena *scratch,
                    bs_write_done done, void *context, bs_error *err);
/* BS_INVALID if retention would keep no row of these batches, so that an upload is not dropped without a word. */
bs_code bs_db_check_retention(bs_db *db, bs_slice tenant, const bs_batch *batches, size_t count, bs_arena *scratch,
                              bs_error *err);

/* Replaces the rules, which are copied. A bad selector is BS_INVALID and leaves the old rules in force. */
bs_code bs_db_set_retention(bs_db *db, const bs_retention *retention, bs_error *err);
/* For document.h. Valid until the engine is closed. */
bs_store *bs_db_store(bs_db *db);
