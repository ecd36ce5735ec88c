#include "storage/merge/block_writer.h"

#include "storage/format/envelope.h"

enum {
    SEND_SIZE = 256 << 10,
    FLUSH_EFFORT = 3, /* zstd levels: a flush is on the way of new writes, and is soon rewritten */
    MERGE_EFFORT = 9,
};

bs_code bs_block_writer_open(bs_block_writer *writer, bs_engine *engine, bs_store *store, bs_slice tenant,
                             uint32_t level, bs_error *err)
{
    *writer = (bs_block_writer){
        .block = bs_block_create(engine, tenant),
        .store = store,
        .arena.budget = &engine->work,
        .unsent.budget = &engine->work,
        .part_offset = BS_PREAMBLE_SIZE,
    };
    if (!writer->block)
        return bs_no_memory(err);
    writer->block->level = level;
    writer->block->bytes = BS_PREAMBLE_SIZE;
    bs_preamble_write(&writer->unsent, BS_BLOCK_MAGIC);
    return bs_packer_open(&writer->packer, &engine->work, level ? MERGE_EFFORT : FLUSH_EFFORT, err);
}

void bs_block_writer_close(bs_block_writer *writer)
{
    if (writer->file)
        writer->file->abort(writer->file);
    bs_block_unref(writer->block);
    bs_packer_close(&writer->packer);
    bs_buf_free(&writer->unsent);
    bs_arena_free(&writer->arena);
}

static bs_code send(bs_block_writer *writer, bs_error *err)
{
    if (writer->unsent.failed)
        return bs_no_memory(err);
    bs_store *store = writer->store;
    bs_code code = writer->file ? BS_OK : store->begin(store, writer->block->key, BS_PUT_REPLACE, &writer->file, err);
    if (code != BS_OK) {
        writer->file = NULL;
        return code;
    }
    bs_slice bytes = bs_buf_view(&writer->unsent);
    writer->unsent.size = 0;
    return bytes.size ? writer->file->append(writer->file, bytes, err) : BS_OK;
}

bs_code bs_block_writer_section(bs_block_writer *writer, bs_buf *section, bs_extent *out, bs_error *err)
{
    if (section->failed)
        return bs_no_memory(err);
    if (section->size >= UINT32_MAX)
        return bs_fail(err, BS_LIMIT, "a section of %zu bytes is too large for a block", section->size);
    bs_slice bytes = bs_buf_view(section);
    *out = (bs_extent){writer->block->bytes - writer->part_offset, (uint32_t)bytes.size, bs_section_checksum(bytes)};
    bs_buf_slice(&writer->unsent, bytes);
    writer->block->bytes += bytes.size;
    section->size = 0;
    return writer->unsent.size >= SEND_SIZE ? send(writer, err) : BS_OK;
}

bs_code bs_block_writer_end_part(bs_block_writer *writer, bs_part_entry entry, bs_error *err)
{
    bs_block *block = writer->block;
    entry.offset = writer->part_offset;
    entry.size = block->bytes - entry.offset;
    entry.service = bs_arena_copy(&writer->arena, entry.service);
    writer->part_offset = block->bytes;
    block->min_time = BS_MIN(block->min_time, entry.min_time);
    block->max_time = BS_MAX(block->max_time, entry.max_time);
    block->rows += entry.rows;
    block->samples += entry.samples;
    return entry.service.data && bs_arena_push(&writer->arena, &writer->parts, entry) ? BS_OK : bs_no_memory(err);
}

bs_code bs_block_writer_copy_part(bs_block_writer *writer, bs_block *from, const bs_part_entry *entry, bs_error *err)
{
    if (send(writer, err) != BS_OK)
        return err->code;
    if (bs_store_pour(from->engine->store, from->key, entry->offset, entry->size, writer->file, writer->arena.budget,
                      err) != BS_OK)
        return bs_block_blame(from, err);
    writer->block->bytes += entry->size;
    return bs_block_writer_end_part(writer, *entry, err);
}

bs_code bs_block_writer_finish(bs_block_writer *writer, bs_block **out, bs_error *err)
{
    *out = NULL;
    if (writer->parts.count == 0)
        return BS_OK;
    bs_buf *tail = &writer->unsent;
    size_t start = tail->size;
    bs_contents_write(tail, writer->block, &(bs_contents){writer->parts.items, (uint32_t)writer->parts.count});
    bs_slice contents = bs_slice_sub(bs_buf_view(tail), start, tail->size);
    uint32_t checksum = bs_section_checksum(contents);
    bs_buf_u32le(tail, (uint32_t)contents.size);
    bs_buf_u32le(tail, checksum);
    writer->block->bytes += tail->size - start;
    if (send(writer, err) != BS_OK)
        return err->code;
    bs_object_writer *file = writer->file;
    writer->file = NULL;
    if (file->commit(file, err) != BS_OK) {
        bs_error ignored; /* no manifest names it, so the next sweep finds it if this fails too */
        writer->store->remove(writer->store, writer->block->key, &ignored);
        return err->code;
    }
    *out = bs_block_ref(writer->block);
    return BS_OK;
}
