/* Changed rows.   rows      known     changed
 *                 k  v      k  v      k  v
 *                 1  a      1  a      2  B
 *                 2  B      2  b      3  c
 *                 3  c
 *
 *   1. Collect the known rows, and index their keys.
 *   2. Stream the rows past the index, and gather each one's known row beside it.
 *   3. Compare the two by blocks of bytes, and by value only where those differ. */
#include "kernel/relational/columns.h"
#include "kernel/relational/compare.h"
#include "kernel/relational/hash/match.h"
#include "kernel/relational/operator.h"
#include "kernel/relational/operators.h"

enum { BLOCK_ROWS = 16 };

typedef struct {
    rb_stream *rows;  /* the keys, the compared columns, and then every column */
    rb_stream *known; /* the keys and the compared columns */
    int key_count;
} changed_plan;

static uint16_t block_validity(const rb_column *column, int32_t first) {
    uint16_t bits = UINT16_MAX;
    if (column->validity)
        memcpy(&bits, column->validity + first / 8, sizeof bits);
    return bits;
}

static bool same_block(const rb_column *a, const rb_column *b, int32_t first) {
    if (block_validity(a, first) != block_validity(b, first))
        return false;
    rb_bytes starts[] = {rb_bytes_at(a, first), rb_bytes_at(b, first)};
    if (a->width)
        return memcmp(starts[0].data, starts[1].data, starts[0].size * BLOCK_ROWS) == 0;
    const int32_t *ours = a->offsets + first;
    const int32_t *theirs = b->offsets + first;
    int32_t differences = 0;
    for (int32_t row = 1; row <= BLOCK_ROWS; row++)
        differences |= (ours[row] - ours[0]) ^ (theirs[row] - theirs[0]);
    return !differences &&
           memcmp(starts[0].data, starts[1].data, (size_t)(ours[BLOCK_ROWS] - ours[0])) == 0;
}

static void unmatch_unequal(rb_kind kind, const rb_column *a, const rb_column *b, int32_t rows,
                            rb_row *matches) {
    for (int32_t first = 0; first < rows; first += BLOCK_ROWS) {
        int32_t end = RB_MIN(first + BLOCK_ROWS, rows);
        if (end - first == BLOCK_ROWS && same_block(a, b, first))
            continue;
        for (int32_t row = first; row < end; row++)
            if (matches[row] != RB_NO_ROW && rb_compare(kind, a, row, b, row))
                matches[row] = RB_NO_ROW;
    }
}

static rb_status build_rows(rb_ctx *ctx, void *state, const rb_pairs *pairs, rb_batch *out) {
    const changed_plan *plan = state;
    const rb_schema *known = &plan->known->schema;
    int32_t rows = pairs->probe.rows;
    rb_column *gathered;
    rb_row *matches;
    RB_ALLOC(ctx, gathered, known->count);
    RB_ALLOCATED(ctx, matches,
                 rb_arena_copy(ctx->arena, pairs->rows, (size_t)rows * sizeof *matches));
    RB_TRY(rb_payload_gather(ctx, pairs->payload, matches, rows, gathered + plan->key_count));
    for (int i = plan->key_count; i < known->count; i++)
        unmatch_unequal(known->fields[i].type.kind, &pairs->probe.columns[i], &gathered[i], rows,
                        matches);
    *out = (rb_batch){pairs->probe.columns + known->count, rows};
    return rb_keep_matches(ctx, out, plan->rows->schema.count - known->count, false,
                           &(const rb_row *){matches});
}

static rb_status run_changed(rb_ctx *ctx, void *state, rb_sink sink) {
    const changed_plan *plan = state;
    rb_table *known;
    rb_phase(ctx, "read known rows", "collected");
    RB_TRY(rb_collect(ctx, plan->known, &known));
    rb_match_spec match = {.mode = RB_MATCH_ANY,
                           .key_count = plan->key_count,
                           .first_payload = plan->key_count,
                           .nulls = RB_NULLS_MATCH};
    rb_delivery delivery = {0, plan->rows->schema.count, false, build_rows, state, sink};
    return rb_match(ctx, plan->rows, known, &match, &delivery);
}

rb_status rb_stream_changed(rb_ctx *ctx, rb_stream *rows, rb_stream *known, rb_names keys,
                            rb_names compared, rb_stream **out) {
    rb_arrangement sides[] = {{.input = rows}, {.input = known}};
    int *ours;
    int *theirs;
    RB_TRY(rb_arrange_key_pairs(ctx, &sides[0], keys, &sides[1], keys));
    RB_TRY(rb_schema_resolve(ctx, &rows->schema, compared, rows->name, &ours));
    RB_TRY(rb_schema_resolve(ctx, &known->schema, compared, known->name, &theirs));
    for (int i = 0; i < compared.count; i++) {
        if (rb_arranged_at(&sides[0], ours[i]) >= 0)
            continue;
        int at = sides[0].schema.count;
        RB_TRY(rb_arrange(ctx, &sides[0], ours[i]));
        RB_TRY(rb_arrange(ctx, &sides[1], theirs[i]));
        RB_TRY(rb_unify_columns(ctx, &sides[0], at, &sides[1], at));
    }
    RB_TRY(rb_arrange_all(ctx, &sides[0]));
    changed_plan *plan;
    RB_NEW(ctx, plan, 1);
    plan->key_count = keys.count;
    RB_TRY(rb_arranged_stream(ctx, &sides[0], &plan->rows));
    RB_TRY(rb_arranged_stream(ctx, &sides[1], &plan->known));
    return rb_stream_of_operator(ctx, rows->schema, rows, run_changed, plan, out);
}
