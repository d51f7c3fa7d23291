/* The usual piece: whole rows, all at the load's date, for keys whose heads say enough. Each key
 * then has one state and gets at most one version, so no list of its events or versions is needed.
 * The results are those of fold.c. */
#include "kernel/history/writes.h"

enum { NO_ROW = -1 };

typedef struct {
    int32_t *rows;     /* for each key: the one that counts, or NO_ROW if all are stale */
    rb_row *orders;    /* the control with the order to remember */
    uint8_t *outcomes; /* an rb_tally */
} choices;

bool rb_piece_is_plain(const rb_piece *piece) {
    const rb_merge *merge = piece->merge;
    const rb_shape *shape = piece->shape;
    if (shape->event_time || merge->placeholders || merge->truncated || merge->incomplete_rows ||
        merge->changes.push || merge->stored.orphans)
        return false;
    if (rb_rows_must_agree(piece) && piece->key_count < piece->sorted->count)
        return false;
    for (const rb_head *head = piece->heads; head < piece->heads + piece->key_count; head++)
        if (head->sk != RB_NO_ID && (merge->stored.rows || head->placeholder || !head->version ||
                                     (shape->history && merge->date <= head->since)))
            return false;
    return true;
}

static void choose_rows(rb_piece *piece, const choices *chosen) {
    int32_t k = -1;
    for (int32_t row = 0; row < piece->sorted->count; row++) {
        if (piece->sorted->starts_key[row]) {
            chosen->rows[++k] = NO_ROW;
            chosen->orders[k] = piece->first_memory + k;
        }
        rb_row order = rb_piece_op(piece, row) > RB_OP_DELETE ? chosen->orders[k] : row;
        rb_standing standing = rb_piece_standing(piece, k, order, chosen->orders[k]);
        piece->tallies[RB_TALLY_STALE] += standing == RB_STALE;
        if (standing >= RB_AS_LATE)
            chosen->rows[k] = row;
        if (standing == RB_LATER)
            chosen->orders[k] = order;
    }
}

/* Key k's payload is row k. */
static rb_status read_payloads(rb_ctx *ctx, rb_piece *piece, const choices *chosen) {
    rb_row *sources;
    RB_ALLOC(ctx, sources, piece->key_count);
    for (int32_t k = 0; k < piece->key_count; k++)
        sources[k] = chosen->rows[k] == NO_ROW ? RB_NO_ROW : piece->sorted->rows[chosen->rows[k]];
    rb_row first;
    return rb_piece_add_payloads(ctx, piece, NULL, piece->shape->events_data, sources,
                                 piece->key_count, &first);
}

RB_INLINE rb_tally outcome_of(const rb_piece *piece, int32_t k, int32_t row) {
    const rb_head *head = &piece->heads[k];
    if (rb_piece_op(piece, row) != RB_OP_UPSERT)
        return head->current ? RB_TALLY_CLOSED : RB_TALLY_UNCHANGED;
    if (!head->current)
        return RB_TALLY_INSERTED;
    if (rb_digest_equal(rb_piece_digest(piece, RB_TRACKED, k), head->tracked))
        return RB_TALLY_UNCHANGED;
    return piece->shape->history ? RB_TALLY_VERSIONED : RB_TALLY_OVERWRITTEN;
}

RB_INLINE void write_key(const rb_piece *piece, int32_t k, rb_tally outcome, rb_row order,
                         int64_t *next_sk, rb_writes *writes) {
    const rb_merge *merge = piece->merge;
    const rb_head *old = &piece->heads[k];
    bool has_values = outcome != RB_TALLY_CLOSED && outcome != RB_TALLY_UNCHANGED;
    rb_version version = {.sk = old->sk};
    rb_version_take_values(&version, has_values ? k : RB_NO_ROW);
    rb_head *head = rb_write_head(&writes->heads, piece, k, version.sources, k, order);
    if (outcome == RB_TALLY_VERSIONED || outcome == RB_TALLY_CLOSED)
        rb_write_end(&writes->ends, old->sk, merge->date);
    if (outcome == RB_TALLY_CLOSED) {
        head->current = false;
    } else if (outcome == RB_TALLY_OVERWRITTEN) {
        rb_write_row(&writes->rewritten, &version, RB_NO_ID);
    } else if (has_values) {
        bool is_first = !piece->shape->history || old->sk == RB_NO_ID;
        version.sk = (*next_sk)++;
        version.number = is_first ? 1 : old->version + 1;
        version.from = is_first ? RB_MIN(merge->date, merge->first_valid_from) : merge->date;
        rb_write_row(&writes->new_rows, &version, is_first ? RB_NO_ID : old->sk);
        head->sk = version.sk;
        head->since = merge->date;
        head->version = (uint32_t)version.number;
        head->current = true;
    }
}

rb_status rb_piece_resolve_plainly(rb_ctx *ctx, rb_piece *piece) {
    choices chosen;
    RB_ALLOC(ctx, chosen.rows, piece->key_count);
    RB_ALLOC(ctx, chosen.orders, piece->key_count);
    RB_ALLOC(ctx, chosen.outcomes, piece->key_count);
    choose_rows(piece, &chosen);
    RB_TRY(read_payloads(ctx, piece, &chosen));
    int64_t *tallies = piece->tallies;
    for (int32_t k = 0; k < piece->key_count; k++)
        if (chosen.rows[k] != NO_ROW)
            tallies[chosen.outcomes[k] = (uint8_t)outcome_of(piece, k, chosen.rows[k])]++;
    tallies[RB_TALLY_CURRENT] = tallies[RB_TALLY_INSERTED] - tallies[RB_TALLY_CLOSED];

    int64_t next_sk;
    rb_writes writes;
    RB_TRY(rb_take_numbers(ctx, piece, tallies[RB_TALLY_INSERTED] + tallies[RB_TALLY_VERSIONED], 0,
                           &next_sk, &(int64_t){0}));
    RB_TRY(rb_writes_begin(ctx, piece, piece->key_count, &writes));
    for (int32_t k = 0; k < piece->key_count; k++) {
        bool remembers_more = chosen.orders[k] != piece->first_memory + k;
        if (chosen.rows[k] != NO_ROW &&
            (chosen.outcomes[k] != RB_TALLY_UNCHANGED || remembers_more))
            write_key(piece, k, chosen.outcomes[k], chosen.orders[k], &next_sk, &writes);
    }
    return rb_writes_push(ctx, piece, &writes);
}
