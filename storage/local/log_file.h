/* log_file.h: the write-ahead log of one generation.
 *
 *     magic, version | frame | frame | ...
 *     frame:   size: u32 | check of the size: u32 | checksum: u64 | record | record | ...
 *     record:  kind: u8 | size: varint | body
 *
 * A frame is one group commit, and is written only after the one before it is synced. So only the last frame can be
 * torn, and a good frame after a bad one proves damage. Checksums are seeded with the generation and the offset.
 *
 * The first frame is the opening. It lists the earlier logs that are still live, with how many bytes of each were
 * synced. That settles the fate of a frame whose sync failed: its writers were told so and will send it again. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/fs.h"

#define BS_LOG_FOLDER "log/"

enum { BS_FRAME_HEADER_SIZE = 16 };
typedef enum { BS_RECORD_OPENING = 1, BS_RECORD_DEFINITIONS, BS_RECORD_KEY, BS_RECORD_ROWS } bs_record_kind;

typedef struct {
    uint64_t generation, size;
} bs_log_extent;
typedef BS_VEC(bs_log_extent) bs_log_extents;

typedef struct {
    bs_fs *fs;
    const char *data_dir;
    uint64_t generation;
    uint64_t size; /* what is known to be synced */
    bool is_open;
    int file;
} bs_log_file;

/* Appends a record to a frame, which it starts if the buffer is empty. */
void bs_frame_add(bs_buf *frame, bs_record_kind kind, bs_slice body);

/* Creates the file and makes its opening durable. */
bs_code bs_log_create(bs_log_file *log, const bs_log_extents *earlier, bs_error *err);
/* Writes and syncs a frame. After a failure nothing more may be written to this log. */
bs_code bs_log_append(bs_log_file *log, bs_buf *frame, bs_error *err);
void bs_log_close(bs_log_file *log);
/* Closes and removes it. A failure is harmless: the next start removes what no manifest or opening needs. */
void bs_log_remove(bs_log_file *log);
/* Gives the file a second name under damaged/. */
bs_code bs_log_keep_damaged(const bs_log_file *log, bs_error *err);

/* The list of an opening, in the arena. *found is false if the file was torn while it was created. */
bs_code bs_log_read_opening(const bs_log_file *log, bs_arena *arena, bs_log_extents *out, bool *found, bs_error *err);

/* Visits the records after the opening, syncs the file, and sets `size` to the end of the last frame visited.
 * With `expected` 0 the log may end in a torn frame. Otherwise exactly that many bytes must be good. */
typedef bs_code (*bs_record_visitor)(void *context, bs_record_kind kind, bs_slice body, bs_error *err);
bs_code bs_log_replay(bs_log_file *log, uint64_t expected, bs_budget *budget, bs_record_visitor visit, void *context,
                      bs_error *err);
