#include "storage/cluster/draft.h"

#include "storage/head/head.h"
#include "storage/merge/merge.h"

/* A store that can only be written to, and keeps its objects in memory. */
typedef struct caught {
    bs_object_writer upload;
    const char *key;
    bs_buf bytes;
    struct caught *next;
} caught;

typedef struct {
    bs_store store;
    bs_arena *arena;
    bs_budget *budget;
    caught *objects;
} catcher;

static bs_code caught_append(bs_object_writer *upload, bs_slice bytes, bs_error *err)
{
    caught *c = (caught *)upload;
    bs_buf_slice(&c->bytes, bytes);
    return c->bytes.failed ? bs_no_memory(err) : BS_OK;
}

static bs_code caught_commit(bs_object_writer *upload, bs_error *err)
{
    (void)upload, (void)err;
    return BS_OK;
}

static void caught_abort(bs_object_writer *upload)
{
    bs_buf_free(&((caught *)upload)->bytes);
}

static bs_code catcher_begin(bs_store *store, const char *key, bs_put_mode mode, bs_object_writer **out, bs_error *err)
{
    (void)mode;
    catcher *owner = (catcher *)store;
    caught *c = bs_arena_new(owner->arena, caught);
    const char *copy = (const char *)bs_arena_copy(owner->arena, bs_slice_of(key)).data;
    if (!c || !copy)
        return bs_no_memory(err);
    *c = (caught){{caught_append, caught_commit, caught_abort}, copy, {.budget = owner->budget}, owner->objects};
    owner->objects = c;
    *out = &c->upload;
    return BS_OK;
}

/* Nothing outlives the catcher anyway. */
static bs_code catcher_remove(bs_store *store, const char *key, bs_error *err)
{
    (void)store, (void)key, (void)err;
    return BS_OK;
}

static bs_code write_blocks(bs_engine *engine, bs_slice tenant, const bs_batch *batch, catcher *to, bs_blocks *out,
                            bs_error *err)
{
    bs_head *head = bs_head_create(engine);
    if (!head)
        return bs_no_memory(err);
    bs_staged staged = {0};
    bs_code code = bs_head_stage(head, tenant, batch, NULL, to->arena, &staged, err);
    if (code == BS_OK) {
        bs_head_publish(&staged, 1);
        bs_head_freeze(head);
        code = bs_head_flush(engine, head, 1, &to->store, out, err);
    }
    bs_head_unref(head);
    return code;
}

bs_code bs_segment_add_item(bs_segment_draft *draft, bs_engine *engine, bs_slice tenant, const bs_write_item *item,
                            bs_arena *scratch, bs_error *err)
{
    catcher to = {{.begin = catcher_begin, .remove = catcher_remove}, scratch, &engine->work, NULL};
    bs_blocks blocks = {0};
    bs_code code = write_blocks(engine, tenant, item->batch, &to, &blocks, err);
    if (code == BS_OK)
        bs_segment_add_upload(draft, item->retry_key, bs_now(engine->clock), blocks.count);
    for (caught *c = to.objects; c; c = c->next) {
        for (size_t i = 0; code == BS_OK && i < blocks.count; i++)
            if (strcmp(blocks.items[i]->key, c->key) == 0)
                bs_segment_add_block(draft, blocks.items[i], bs_buf_view(&c->bytes));
        bs_buf_free(&c->bytes);
    }
    bs_blocks_free(&blocks);
    return code == BS_OK && (draft->index.failed || draft->blocks.failed) ? bs_no_memory(err) : code;
}
