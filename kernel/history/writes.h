/* What a piece has decided to write, and its way into the merge's sinks. Values are named by their
 * rows in the piece's pools. */
#pragma once

#include "kernel/history/piece.h"

typedef struct {
    int64_t count;
    int64_t *sks;
    int32_t *numbers;
    int64_t *from;
    int64_t *previous;
    rb_row *sources[RB_TREATMENTS]; /* keys go with RB_TRACKED; NULL for a treatment not in use */
} rb_row_writes;

typedef struct {
    int64_t count;
    int64_t *sks;
    int64_t *times;
} rb_end_writes;

typedef struct {
    int64_t count;
    rb_head *records;            /* their hashes and checks are filled in on the way */
    rb_overwritten *overwritten; /* NULL, like the next, if the table has no use for them */
    rb_last_event *last_events;
    rb_row *key_rows;
    rb_row *orders;
} rb_head_writes;

typedef struct {
    rb_row_writes new_rows;
    rb_row_writes rewritten;
    rb_end_writes ends;
    rb_head_writes heads;
} rb_writes;

/* Makes room for so many versions, and for a head for each key. */
RB_CHECKED rb_status rb_writes_begin(rb_ctx *ctx, const rb_piece *piece, int64_t versions,
                                     rb_writes *out);
/* Adds the piece's tallies to the merge's too. */
RB_CHECKED rb_status rb_writes_push(rb_ctx *ctx, const rb_piece *piece, const rb_writes *writes);

/* Takes surrogate keys and event ids from the merge's counters, and gives the first of each. Pieces
 * do so in turn, so that the numbers do not depend on the threads. */
RB_CHECKED rb_status rb_take_numbers(rb_ctx *ctx, rb_piece *piece, int64_t versions, int64_t events,
                                     int64_t *first_sk, int64_t *first_event);

RB_CHECKED rb_status rb_gather_keys(rb_ctx *ctx, const rb_piece *piece, const rb_row *payloads,
                                    int32_t count, rb_column *keys);

RB_INLINE void rb_write_row(rb_row_writes *rows, const rb_version *version, int64_t previous) {
    int64_t at = rows->count++;
    rows->sks[at] = version->sk;
    rows->numbers[at] = version->number;
    rows->from[at] = version->from;
    rows->previous[at] = previous;
    for (int i = 0; i < RB_TREATMENTS; i++)
        if (rows->sources[i])
            rows->sources[i][at] = version->sources[i];
}

RB_INLINE void rb_write_end(rb_end_writes *ends, int64_t sk, int64_t time) {
    ends->sks[ends->count] = sk;
    ends->times[ends->count++] = time;
}

/* Key k's head as it was, but with the digests of `sources` where these are not RB_NO_ROW. */
RB_INLINE rb_head *rb_write_head(rb_head_writes *heads, const rb_piece *piece, int32_t k,
                                 const rb_row *sources, rb_row key_row, rb_row order) {
    int64_t at = heads->count++;
    heads->key_rows[at] = key_row;
    heads->orders[at] = order;
    heads->records[at] = piece->heads[k];
    heads->records[at].tracked = rb_piece_digest_or_head(piece, k, RB_TRACKED, sources[RB_TRACKED]);
    if (heads->overwritten)
        heads->overwritten[at] = (rb_overwritten){
            rb_piece_digest_or_head(piece, k, RB_OVERWRITTEN, sources[RB_OVERWRITTEN]),
            rb_piece_digest_or_head(piece, k, RB_OVERWRITTEN_IN_CURRENT,
                                    sources[RB_OVERWRITTEN_IN_CURRENT])};
    return &heads->records[at];
}
