#pragma once

#include "storage/db.h"

/* bs_db_write of one batch, which waits for the outcome. */
bs_code write_and_wait(bs_db *db, bs_slice tenant, bs_write_item item, bs_arena *scratch, bs_error *err);
