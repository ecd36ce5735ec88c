/* app.h: what every handler shares. Handlers reach it as call->app, and change none of it. */
#pragma once

#include "server/api/write.h"
#include "server/call.h"

typedef struct bs_config bs_config;

struct bs_app {
    bs_db *db; /* NULL until recovery is done; only BS_PUBLIC routes are called before that */
    bs_writer *writer;
    bs_clock *clock;
    bs_budget *memory; /* the root budget */
    const char *data_dir;
    const char *s3_endpoint; /* or NULL */
    bool multitenancy;
    atomic_bool ready; /* recovery is done, and no shutdown has begun */
};
