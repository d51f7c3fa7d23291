#include "drivers/warehouse/draft.h"
#include "kernel/relational/sort.h"

enum { SORTED_BATCH_ROWS = 16384, MANY_HEADS = 1 << 19 };

const rb_layout *rb_shelf_layout(const rb_draft *draft, rb_shelf_kind kind) {
    switch (kind) {
    case RB_SHELF_ENDS:
        return &draft->shape.ends;
    case RB_SHELF_HEADS:
        return &draft->shape.heads;
    case RB_SHELF_EVENTS:
        return &draft->shape.events;
    case RB_SHELF_ERASED:
        return &draft->shape.erased;
    default:
        return &draft->shape.rows;
    }
}

rb_status rb_stack_of_shelves(rb_ctx *ctx, const rb_draft *draft, rb_shelf_kind kind,
                              const rb_shelf *shelves, int count, rb_stack **out) {
    RB_TRY(rb_store_stack(ctx, draft->stored, shelves, count, rb_shelf_layout(draft, kind), out));
    if (kind == RB_SHELF_HEADS && !draft->shape.hash_is_key) {
        (*out)->first_tie_column = RB_HEADS_KEYS;
        (*out)->tie_count = draft->shape.key_count;
    }
    return RB_OK;
}

rb_status rb_draft_stack(rb_ctx *ctx, const rb_draft *draft, rb_shelf_kind kind, rb_stack **out) {
    return rb_stack_of_shelves(ctx, draft, kind, &draft->state.shelves[kind], 1, out);
}

rb_status rb_draft_rows(rb_ctx *ctx, const rb_draft *draft, rb_stack **out) {
    return rb_stack_of_shelves(ctx, draft, RB_SHELF_ROWS, draft->state.shelves,
                               RB_SHELF_REWRITES + 1, out);
}

rb_status rb_draft_history(rb_ctx *ctx, const rb_draft *draft, rb_stored *stored) {
    RB_TRY(rb_draft_rows(ctx, draft, &stored->rows));
    RB_TRY(rb_draft_stack(ctx, draft, RB_SHELF_ENDS, &stored->ends));
    return rb_draft_stack(ctx, draft, RB_SHELF_EVENTS, &stored->events);
}

rb_status rb_draft_stored(rb_ctx *ctx, const rb_draft *draft, bool history, rb_stored *out) {
    rb_stack *heads;
    *out = (rb_stored){0};
    RB_TRY(rb_draft_stack(ctx, draft, RB_SHELF_HEADS, &heads));
    RB_TRY(rb_heads_open(ctx, &draft->shape, heads, &out->heads));
    RB_TRY(rb_draft_stack(ctx, draft, RB_SHELF_ERASED, &out->erased));
    return history ? rb_draft_history(ctx, draft, out) : RB_OK;
}

static rb_status begin_writer(rb_ctx *ctx, const rb_draft *draft, rb_shelf_kind kind, int64_t rows,
                              rb_segment_writer **out) {
    RB_TRY(rb_store_writer(ctx, draft->stored, kind, rb_shelf_layout(draft, kind),
                           draft->state.kind == RB_TABLE_KEYED, out));
    if (kind == RB_SHELF_HEADS && rows >= MANY_HEADS)
        rb_segment_favour_random_reads(*out);
    return RB_OK;
}

rb_status rb_shelve_written(rb_ctx *ctx, rb_draft *draft, rb_segment_writer *writer) {
    rb_segment_ref segment;
    RB_TRY(rb_store_finish(ctx, draft->stored, writer, &segment));
    segment.partition = draft->definition.partition.count ? draft->state.date.value : 0;
    /* The list outlasts the working memory of whoever wrote the segment. */
    rb_ctx lasting = rb_ctx_in(ctx, rb_store_arena(draft->stored->store));
    return rb_shelf_add(&lasting, &draft->state.shelves[segment.shelf], segment);
}

rb_status rb_shelve(rb_ctx *ctx, rb_draft *draft, rb_shelf_kind kind, rb_stream *rows) {
    rb_segment_writer *writer;
    RB_TRY(begin_writer(ctx, draft, kind, rows->rows_guess, &writer));
    RB_TRY(rb_stream_run(ctx, rows, rb_segment_sink(writer)));
    return rb_shelve_written(ctx, draft, writer);
}

rb_status rb_shelve_unsorted(rb_ctx *ctx, rb_draft *draft, rb_shelf_kind kind,
                             const rb_table *rows) {
    if (rows->rows == 0)
        return RB_OK;
    rb_segment_writer *writer;
    RB_TRY(begin_writer(ctx, draft, kind, rows->rows, &writer));
    RB_TRY(
        rb_sort_into(ctx, rows, &(int){RB_ROWS_SK}, 1, SORTED_BATCH_ROWS, rb_segment_sink(writer)));
    return rb_shelve_written(ctx, draft, writer);
}

rb_status rb_shelve_heads(rb_ctx *ctx, rb_draft *draft, rb_head_sorter *heads) {
    rb_stream *sorted;
    RB_TRY(rb_head_sorter_finish(ctx, heads, &sorted));
    return rb_shelve(ctx, draft, RB_SHELF_HEADS, sorted);
}

static bool heads_survive(const rb_shape *before, const rb_shape *after) {
    for (int old = 0; old < before->data.schema.count; old++) {
        int now = rb_layout_find(&after->data, before->data.ids[old]);
        bool digested =
            before->treatments[old] != RB_FIXED && before->treatments[old] != RB_CARRIED;
        if (digested && (now < 0 || !rb_digest_survives(&before->data.schema.fields[old].type,
                                                        &after->data.schema.fields[now].type)))
            return false;
    }
    return before->hash_is_key == after->hash_is_key;
}

rb_status rb_draft_keep_erased(rb_ctx *ctx, const rb_draft *draft, const rb_shape *before) {
    const rb_shape *after = &draft->shape;
    for (int i = 0; i < before->key_count && draft->state.shelves[RB_SHELF_ERASED].count; i++) {
        const rb_field *old = &before->data.schema.fields[before->keys[i]];
        const rb_type *type = &after->data.schema.fields[after->keys[i]].type;
        if (!rb_digest_survives(&old->type, type))
            return RB_FAIL(ctx, RB_REFUSED,
                           "keys have been erased from %s, and could return if \"%s\" went from %s "
                           "to %s; keep its type, or only widen it",
                           draft->path, old->name, rb_type_name(ctx, &old->type),
                           rb_type_name(ctx, type));
    }
    return RB_OK;
}

rb_status rb_draft_reindex(rb_ctx *ctx, rb_draft *draft, const rb_shape *before) {
    if (!draft->state.shelves[RB_SHELF_HEADS].count || heads_survive(before, &draft->shape))
        return RB_OK;
    rb_phase(ctx, "reindex", NULL);
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    rb_stack *heads;
    rb_stack *rows;
    rb_stream *rebuilt;
    rb_head_sorter *sorter;
    RB_TRY(rb_draft_stack(&scope, draft, RB_SHELF_HEADS, &heads));
    RB_TRY(rb_draft_rows(&scope, draft, &rows));
    RB_TRY(rb_heads_rebuild(&scope, &draft->shape, heads, rows, &rebuilt));
    RB_TRY(rb_head_sorter_begin(&scope, &draft->shape, draft->path, &sorter));
    RB_TRY(rb_stream_run(&scope, rebuilt, rb_head_sorter_sink(sorter)));
    draft->state.shelves[RB_SHELF_HEADS] = (rb_shelf){0};
    RB_TRY(rb_shelve_heads(&scope, draft, sorter));
    rb_arena_reset(scope.arena);
    return RB_OK;
}
