#include "drivers/warehouse/draft.h"
#include "io/writer.h"

struct rb_txn {
    rb_store *store;
    rb_pending_file **files;
    int file_count;
    int file_capacity;
};

rb_store *rb_txn_store(const rb_txn *txn) { return txn->store; }

rb_status rb_txn_begin(rb_ctx *ctx, const char *folder, rb_names writes, rb_txn **out) {
    rb_phase(ctx, "open", NULL);
    RB_NEW(ctx, *out, 1);
    return rb_store_open(ctx, folder, writes, &(*out)->store);
}

rb_names rb_txn_tables(const rb_txn *txn) { return rb_store_names(txn->store); }

rb_status rb_txn_require_whole(rb_ctx *ctx, rb_txn *txn) {
    return rb_store_require_whole(ctx, txn->store);
}

rb_status rb_txn_remove_unborn(rb_ctx *ctx, rb_txn *txn) {
    return rb_store_remove_unborn(ctx, txn->store);
}

rb_status rb_txn_write_file(rb_ctx *ctx, rb_txn *txn, rb_stream *rows, const char *path) {
    rb_ctx lasting = rb_ctx_in(ctx, rb_store_arena(txn->store));
    RB_GROW(&lasting, txn->files, txn->file_count, txn->file_capacity);
    RB_FORMAT(&lasting, path, "%s", path);
    RB_TRY(rb_write_pending(&lasting, rows, path, &(rb_write_options){0},
                            &txn->files[txn->file_count], &(int64_t){0}));
    txn->file_count++;
    return RB_OK;
}

rb_status rb_txn_publish_files(rb_ctx *ctx, rb_txn *txn) {
    for (int i = 0; i < txn->file_count; i++)
        RB_TRY(rb_write_publish(ctx, txn->files[i]));
    return RB_OK;
}

rb_status rb_txn_commit(rb_ctx *ctx, rb_txn *txn, const char *command, const char *report,
                        int64_t *commit) {
    RB_TRY(rb_store_commit(ctx, txn->store, command, report, commit));
    if (rb_txn_publish_files(ctx, txn) != RB_OK)
        rb_warn(ctx, "the load is committed, but %s", ctx->error->message);
    return RB_OK;
}

rb_status rb_txn_read(rb_ctx *ctx, const char *folder, rb_txn_reader reader, void *state) {
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    for (;;) {
        rb_txn *txn;
        RB_TRY(rb_txn_begin(&scope, folder, (rb_names){0}, &txn));
        rb_status status = reader(&scope, txn, state);
        if (status != RB_BUSY)
            return status;
        rb_arena_reset(scope.arena);
        RB_TRY(rb_check_cancelled(ctx));
    }
}

rb_status rb_table_require(rb_ctx *ctx, rb_txn *txn, const char *table) {
    return rb_draft_require(ctx, txn, table, &(rb_draft *){NULL});
}

rb_status rb_table_note(rb_ctx *ctx, rb_txn *txn, const char *table, const char *name,
                        const char **value) {
    rb_store_table *stored;
    RB_TRY(rb_store_find(ctx, txn->store, table, &stored));
    *value = stored->current ? rb_settings_get(stored->current->notes, name) : NULL;
    return RB_OK;
}

rb_status rb_table_set_note(rb_ctx *ctx, rb_txn *txn, const char *table, const char *name,
                            const char *value) {
    rb_store_table *stored;
    RB_TRY(rb_store_find(ctx, txn->store, table, &stored));
    if (!stored->current)
        return RB_OK;
    rb_manifest state = *stored->current;
    state.origin = RB_STATE_UNREACHABLE;
    RB_TRY(rb_settings_set(ctx, &state.notes, name, value));
    return rb_store_put(ctx, stored, &state);
}
