/* Merging segments. Those of a shelf shrink by levels from the oldest to the newest, so a row is
 * rewritten once for each level, and a lookup meets few segments. */
#include "drivers/warehouse/draft.h"
#include "kernel/history/versions.h"

enum { FANOUT = 14, LEAST_SEGMENTS = 4, MOST_SEGMENTS = 32 };
enum { LARGE_ENOUGH_BYTES = 1 << 20, NEVER_COPIED_BYTES = 64 << 20 };

/* Rows and events hide nothing, so they are merged only to keep the files few. */
static bool only_grows(rb_shelf_kind kind) {
    return kind == RB_SHELF_ROWS || kind == RB_SHELF_EVENTS;
}

/* The oldest segment that is due to be merged with all newer ones. Where newer rows hide
 * older ones, the first is due as soon as the rest outweigh it. */
static int first_due(rb_shelf shelf, rb_shelf_kind kind) {
    int first = shelf.count - 1;
    int64_t newer = 0;
    for (int i = shelf.count - 1; i >= 0; i--) {
        const rb_segment_ref *segment = &shelf.segments[i];
        if (only_grows(kind) && segment->bytes >= LARGE_ENOUGH_BYTES)
            break;
        int count = shelf.count - i;
        int64_t weight = i == 0 && !only_grows(kind) ? 1 : FANOUT - 2;
        if (count >= LEAST_SEGMENTS && newer > segment->rows * weight)
            first = i;
        /* Loads that keep getting smaller never outweigh the ones before. */
        if (count == MOST_SEGMENTS)
            first = RB_MIN(first, i + FANOUT);
        newer += segment->rows;
    }
    return first;
}

/* Copying large segments that hide nothing would only double their bytes while they are retained.
 */
static int first_worth_merging(rb_shelf shelf, rb_shelf_kind kind) {
    int first = only_grows(kind) ? shelf.count : 0;
    while (first > 0 && shelf.segments[first - 1].bytes < NEVER_COPIED_BYTES)
        first--;
    return first;
}

static rb_status scan_shelves(rb_ctx *ctx, const rb_draft *draft, rb_shelf_kind kind,
                              const rb_shelf *shelves, int count, rb_stream **out) {
    rb_stack *stack;
    RB_TRY(rb_stack_of_shelves(ctx, draft, kind, shelves, count, &stack));
    return draft->state.kind == RB_TABLE_KEYED ? rb_stack_scan(ctx, stack, NULL, 0, out)
                                               : rb_stack_batches(ctx, stack, NULL, 0, out);
}

static rb_status merge_from(rb_ctx *ctx, rb_draft *draft, rb_shelf_kind kind, int first) {
    rb_shelf *shelf = &draft->state.shelves[kind];
    if (first >= shelf->count - 1)
        return RB_OK;
    rb_phase(ctx, "compact", NULL);
    rb_stream *rows;
    RB_TRY(scan_shelves(ctx, draft, kind,
                        &(rb_shelf){shelf->segments + first, shelf->count - first}, 1, &rows));
    shelf->count = first;
    return rb_shelve(ctx, draft, kind, rows);
}

/* Without history, a row that has ended is gone, and only the orphans still need their ends. */
static rb_status drop_removed(rb_ctx *ctx, rb_draft *draft, rb_stream **rows) {
    rb_stack *ends;
    rb_stream *orphans;
    RB_TRY(rb_draft_stack(ctx, draft, RB_SHELF_ENDS, &ends));
    RB_TRY(rb_stream_add_ends(ctx, *rows, ends, (rb_version_filter){.shown = RB_SHOW_OPEN}, rows));
    RB_TRY(scan_shelves(ctx, draft, RB_SHELF_ORPHANS, draft->state.shelves, 1, &orphans));
    RB_TRY(rb_stream_emptying_ends(ctx, orphans, &draft->shape, &orphans));
    draft->state.shelves[RB_SHELF_ENDS] = (rb_shelf){0};
    return rb_shelve(ctx, draft, RB_SHELF_ENDS, orphans);
}

static rb_status fold_rewrites(rb_ctx *ctx, rb_draft *draft) {
    rb_phase(ctx, "compact", NULL);
    rb_shelf *shelves = draft->state.shelves;
    rb_stream *rows;
    RB_TRY(scan_shelves(ctx, draft, RB_SHELF_ROWS, &shelves[RB_SHELF_ROWS], 2, &rows));
    if (draft->state.kind == RB_TABLE_KEYED && !draft->shape.history)
        RB_TRY(drop_removed(ctx, draft, &rows));
    shelves[RB_SHELF_ROWS] = shelves[RB_SHELF_REWRITES] = (rb_shelf){0};
    return rb_shelve(ctx, draft, RB_SHELF_ROWS, rows);
}

static bool is_folding_due(const rb_draft *draft, bool whole) {
    const rb_shelf *shelves = draft->state.shelves;
    int64_t dead = rb_shelf_rows(shelves[RB_SHELF_REWRITES]);
    int segments = shelves[RB_SHELF_REWRITES].count;
    if (!draft->shape.history) {
        dead += rb_shelf_rows(shelves[RB_SHELF_ENDS]);
        segments += shelves[RB_SHELF_ENDS].count;
    }
    bool altered = draft->state.alterations != 0;
    return whole ? segments > 0 || altered
                 : segments >= LEAST_SEGMENTS && dead >= rb_shelf_rows(shelves[RB_SHELF_ROWS]);
}

rb_status rb_draft_compact(rb_ctx *ctx, rb_draft *draft, bool whole) {
    if (draft->definition.partition.count || draft->state.kind == RB_TABLE_VIEW)
        return RB_OK;
    rb_ctx scope;
    RB_TRY(rb_scope(ctx, &scope));
    if (is_folding_due(draft, whole))
        RB_TRY(fold_rewrites(&scope, draft));
    for (rb_shelf_kind kind = RB_SHELF_ROWS; kind < RB_SHELVES; kind++)
        RB_TRY(merge_from(
            &scope, draft, kind,
            (whole ? first_worth_merging : first_due)(draft->state.shelves[kind], kind)));
    rb_arena_reset(scope.arena);
    return RB_OK;
}

rb_status rb_table_compact(rb_ctx *ctx, rb_txn *txn, const char *table) {
    rb_draft *draft;
    RB_TRY(rb_draft_require(ctx, txn, table, &draft));
    RB_TRY(rb_draft_compact(ctx, draft, true));
    RB_TRY(rb_store_states(ctx, draft->stored, &(const rb_manifest *const *){NULL}, &(int){0}));
    return rb_draft_put(ctx, draft);
}
