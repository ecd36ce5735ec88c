#include "storage/backend.h"

bs_code bs_cluster_open(bs_engine *engine, const bs_db_options *options, bs_backend **out, bs_error *err)
{
    (void)engine;
    (void)options;
    (void)out;
    return bs_fail(err, BS_UNSUPPORTED, "this build cannot keep its data in a bucket");
}
