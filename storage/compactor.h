/* compactor.h: runs the plans of plan.h, one at a time, by itself or when asked. */
#pragma once

#include "storage/db_internal.h"

/* With `automatic`, it starts a thread that looks for work. */
bs_code bs_compactor_open(bs_db *db, bool automatic, bs_compactor **out, bs_error *err);
/* Abandons a running merge. Accepts NULL. */
void bs_compactor_close(bs_compactor *compactor);
