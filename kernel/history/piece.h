/* One piece of a sorted batch on its way through the merge, in the order of the functions below.
 * Everything lives in the thread's scratch. */
#pragma once

#include "kernel/history/merge.h"
#include "kernel/history/pool.h"
#include "kernel/relational/sort.h"

typedef struct {
    int64_t time;
    rb_row source;  /* in the sorted table, or in the stored events */
    rb_row control; /* in the pool of controls */
    rb_row order;   /* the control that holds its order: its own, or one that came before */
    rb_row raw;     /* in the pool of payloads, as it came */
    rb_row state;   /* the same with nothing absent; RB_NO_ROW if a later event supersedes it */
    int32_t arrival;
    uint8_t op;
    bool logged;
    bool incomplete;
} rb_event;

/* A version as it is stored. One that is known only from its head has no `row`. */
typedef struct {
    int64_t sk;
    int64_t previous;
    int64_t from;
    int64_t to;
    rb_row row;
    int32_t number;
} rb_stored_version;

typedef struct {
    int64_t sk;
    int64_t from;
    int64_t to;
    rb_row sources[RB_TREATMENTS]; /* in the pool of payloads; keys go with RB_TRACKED */
    const rb_stored_version *was;  /* NULL for a new version */
    int32_t number;
    uint8_t opened_as; /* RB_TALLY_INSERTED or _VERSIONED if this load opened it, else 0 */
    bool deleted;      /* a delete of this load, not a successor, ends it */
    bool numbered_now; /* its surrogate key comes from the counter */
    bool revalued;     /* its values differ from the stored ones */
} rb_version;

RB_INLINE void rb_version_take_values(rb_version *version, rb_row payload) {
    for (int i = 0; i < RB_TREATMENTS; i++)
        version->sources[i] = payload;
}

/* In place: copying a struct that was just filled stalls on its stores. */
RB_INLINE void rb_version_open(rb_version *version, int64_t from, int32_t number,
                               rb_tally opened_as, rb_row payload) {
    version->sk = RB_NO_ID;
    version->from = from;
    version->to = RB_OPEN_END;
    version->was = NULL;
    version->number = number;
    version->opened_as = (uint8_t)opened_as;
    version->deleted = version->numbered_now = version->revalued = false;
    rb_version_take_values(version, payload);
}

typedef struct {
    int32_t first_row; /* in the sorted piece */
    int32_t row_count;
    rb_event *events;
    rb_stored_version *stored;
    rb_version *versions;
    int32_t event_count;
    int32_t stored_count;
    int32_t version_count;
    int32_t logged_count;
    rb_row first_logged; /* control */
    rb_row key_row;      /* a payload that holds the key */
    rb_row last_row;     /* its last stored row, if absent values need it */
    rb_row order;        /* the control with the order to remember */
    int64_t since;
    bool late; /* an event falls at or before a logged one: the key's history is worked out anew */
    bool remembers_more;
    bool logs; /* its events go to the log */
} rb_key_work;

typedef struct {
    rb_merge *merge;
    const rb_shape *shape;
    const rb_sorted_piece *sorted;
    rb_key_work *keys;
    int32_t key_count;

    /* For each key. */
    rb_row *locations;
    rb_head *heads;
    const rb_overwritten *overwritten;
    const rb_last_event *last_events;

    rb_pool controls; /* the layout of the events, without the data; the sorted rows come first */
    rb_pool payloads; /* the data, then a digest for each treatment */
    rb_row first_memory;    /* controls: the order memory of each key */
    rb_row *logged_sources; /* for the controls from first_logged_control on */
    rb_row first_logged_control;
    int64_t tallies[RB_TALLIES];
} rb_piece;

/* Counts the keys and reads their heads. */
RB_CHECKED rb_status rb_piece_begin(rb_ctx *ctx, rb_merge *merge, const rb_sorted_piece *sorted,
                                    rb_piece *piece);

/* A short cut past all the steps that follow, for the pieces that allow it. */
bool rb_piece_is_plain(const rb_piece *piece);
RB_CHECKED rb_status rb_piece_resolve_plainly(rb_ctx *ctx, rb_piece *piece);

RB_CHECKED rb_status rb_piece_list_keys(rb_ctx *ctx, rb_piece *piece);
/* Orders each key's events, and drops those that are stale or no longer matter. */
RB_CHECKED rb_status rb_piece_order_events(rb_ctx *ctx, rb_piece *piece);
/* Brings in their values, refuses conflicts, and fills in what was not supplied. */
RB_CHECKED rb_status rb_piece_make_states(rb_ctx *ctx, rb_piece *piece);
/* Reads as many stored versions as the states can affect. */
RB_CHECKED rb_status rb_piece_read_versions(rb_ctx *ctx, rb_piece *piece);
/* Applies the states to them. */
RB_CHECKED rb_status rb_piece_fold(rb_ctx *ctx, rb_piece *piece);

/* Numbers the new versions, and pushes all that changed. */
RB_CHECKED rb_status rb_piece_emit(rb_ctx *ctx, rb_piece *piece);
RB_CHECKED rb_status rb_piece_emit_changes(rb_ctx *ctx, const rb_piece *piece);

/* Sorts `kept` by key and calls `visit` for each piece, with `merge` as its state. */
RB_CHECKED rb_status rb_for_each_piece(rb_ctx *ctx, rb_merge *merge, const rb_table *kept,
                                       rb_piece_fn visit, void *state);

/* Adds payloads: the data columns, from `first_column` on, of `rows` in the stack or, if that is
 * NULL, in the sorted table. */
RB_CHECKED rb_status rb_piece_add_payloads(rb_ctx *ctx, rb_piece *piece, const rb_stack *stack,
                                           int first_column, const rb_row *rows, int64_t count,
                                           rb_row *first);
/* Fills in the digests of a batch of payloads. */
RB_CHECKED rb_status rb_payload_digest(rb_ctx *ctx, const rb_shape *shape, rb_batch *payloads);

/* Appends the locations of a chain's rows in `stack`, newest first, and at most `limit`. */
typedef struct {
    rb_row *rows;
    int64_t count;
    int64_t capacity;
} rb_row_list;

RB_CHECKED rb_status rb_follow_chain(rb_ctx *ctx, const rb_stack *stack, int previous_column,
                                     int64_t id, int64_t limit, rb_row_list *list);

int rb_piece_compare_order(const rb_piece *piece, rb_row a, rb_row b);
const char *rb_piece_key_text(rb_ctx *ctx, const rb_piece *piece, rb_row payload);
const char *rb_piece_place_text(rb_ctx *ctx, const rb_piece *piece, rb_row control);

RB_INLINE uint8_t rb_piece_op(const rb_piece *piece, rb_row control) {
    return (uint8_t)rb_pool_int(&piece->controls, RB_UINT8, RB_EVENTS_OP, control);
}

/* Nothing says which of a key's rows at one time is the later. */
RB_INLINE bool rb_rows_must_agree(const rb_piece *piece) {
    return !piece->merge->by_arrival && piece->shape->order.count == 0;
}

typedef enum { RB_STALE, RB_EARLIER, RB_AS_LATE, RB_LATER } rb_standing;

/* Where a control's order stands beside key k's latest so far, and the one that its head recalls.
 */
RB_INLINE rb_standing rb_piece_standing(const rb_piece *piece, int32_t k, rb_row order,
                                        rb_row latest) {
    int sign = piece->shape->order.count ? rb_piece_compare_order(piece, order, latest) : 0;
    if (sign >= 0)
        return sign ? RB_LATER : RB_AS_LATE;
    bool is_stale = !piece->shape->event_time &&
                    rb_piece_compare_order(piece, order, piece->first_memory + k) < 0;
    return is_stale ? RB_STALE : RB_EARLIER;
}

RB_INLINE rb_digest rb_piece_digest(const rb_piece *piece, rb_treatment treatment, rb_row payload) {
    const rb_column *digests = rb_table_chunk(
        piece->payloads.table, piece->shape->data.schema.count + (int)treatment, payload);
    return ((const rb_digest *)digests->values)[rb_row_index(payload)];
}

/* Of a version of key `key`, whether or not its values were read. */
RB_INLINE rb_digest rb_piece_digest_or_head(const rb_piece *piece, int32_t key,
                                            rb_treatment treatment, rb_row payload) {
    if (payload != RB_NO_ROW)
        return rb_piece_digest(piece, treatment, payload);
    if (treatment == RB_TRACKED)
        return piece->heads[key].tracked;
    if (!piece->overwritten || treatment > RB_OVERWRITTEN_IN_CURRENT)
        return (rb_digest){0, 0};
    return treatment == RB_OVERWRITTEN ? piece->overwritten[key].everywhere
                                       : piece->overwritten[key].in_current;
}

/* Whether the key's states get their fixed columns one by one, each from the first event that
 * supplied it. See RB_FILLS_FIXED, which logged events may have too. */
RB_INLINE bool rb_piece_traces_fixed(const rb_piece *piece, const rb_key_work *key) {
    return piece->shape->treats[RB_FIXED] && (piece->merge->partial || key->late);
}

/* Whether two events say the same, their order and time aside. */
bool rb_piece_same_event(const rb_piece *piece, const rb_event *a, const rb_event *b);
