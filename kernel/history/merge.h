/* The history merge. With (7, red) stored since day 1 as sk 1, a batch on day 3 of
 *
 *     (7, green) (8, tin) (7, blue)      gives   rows   sk 2 (7, blue) v2 from 3
 *                                                       sk 3 (8, tin)  v1 from 3
 *                                                ends   sk 1 at 3
 *                                                heads  7 -> sk 2, 8 -> sk 3
 *
 *   1. intake   puts the batch into the layout of the events (intake.h)
 *   2. screen   probes the heads as the batch streams by, and drops rows that change nothing
 *   3. sort     orders what is left by key, which is the order that surrogate keys are given in
 *   4. resolve  works out each key's versions, a piece of the sorted rows at a time (piece.h) */
#pragma once

#include "kernel/column/table.h"
#include "kernel/history/heads.h"
#include "kernel/history/intake.h"
#include "kernel/history/orphans.h"

/* The table before the load. */
typedef struct {
    rb_heads *heads;
    rb_stack *erased;    /* digests of keys that may never return */
    rb_orphans *orphans; /* NULL if there are none */
    /* Most loads need none of these, and are given NULL. */
    rb_stack *rows;
    rb_stack *ends;
    rb_stack *events;
} rb_stored;

typedef enum {
    RB_TALLY_READ,
    RB_TALLY_INSERTED,
    RB_TALLY_VERSIONED,
    RB_TALLY_OVERWRITTEN,
    RB_TALLY_CLOSED,
    RB_TALLY_UNCHANGED,
    RB_TALLY_STALE,
    RB_TALLY_REJECTED,
    RB_TALLY_CURRENT, /* how the number of current rows changed */
    RB_TALLY_NEW_ROWS,
    RB_TALLY_ADJOINING, /* adopted versions that end where the next starts */
    RB_TALLY_ONE_APART, /* and those that end one unit before that */
    RB_TALLIES,
} rb_tally;

typedef struct {
    const rb_shape *shape;
    rb_stored stored;
    int64_t date;             /* in the table's time type */
    int64_t first_valid_from; /* where a key's first version starts, if that is earlier */
    bool snapshot;
    bool by_arrival;            /* a change stream: later rows win without an order */
    bool deletes_show_old_rows; /* as those of `diff` do: one may repeat the last event's time */
    bool partial;
    bool placeholders;
    int64_t screened;     /* set by the screen: the rows that reached it */
    bool truncated;       /* set by the screen: rows of a key go by their places */
    bool incomplete_rows; /* set by the screen: some row lacks a value */

    rb_sink new_rows;  /* ascending */
    rb_sink events;    /* likewise */
    rb_sink rewritten; /* rows with a surrogate key that was not handed out now; in any order */
    rb_sink ends;      /* in any order */
    rb_sink heads;     /* in any order, and without slots */
    rb_sink changes;   /* if `push` is not NULL; see rb_changes_schema */

    int64_t next_sk;
    int64_t next_event;
    atomic_llong tallies[RB_TALLIES];
} rb_merge;

/* Narrows the rows that a snapshot would close, which have the layout of the events. */
typedef rb_status (*rb_scope_fn)(rb_ctx *ctx, void *state, rb_stream **missing);

/* `batch` has the layout of the events; so has `kept`, which includes deletes for what a snapshot
 * lacks or a truncate removes. `scope` may be NULL. */
RB_CHECKED rb_status rb_merge_screen(rb_ctx *ctx, rb_merge *merge, rb_stream *batch,
                                     rb_scope_fn scope, void *scope_state, rb_table **kept);

/* Whether resolving will read stored.rows, ends and events. */
bool rb_merge_reads_history(const rb_merge *merge, bool same_date, bool has_placeholders);

RB_CHECKED rb_status rb_merge_resolve(rb_ctx *ctx, rb_merge *merge, const rb_table *kept);

/* Takes rows that are versions already, with their intervals in RB_EVENTS_TIME and _END. Overlaps
 * are refused, unless `rejects` takes them. Sets merge->date to the last time that they name. */
RB_CHECKED rb_status rb_merge_adopt(rb_ctx *ctx, rb_merge *merge, rb_stream *input,
                                    const rb_rejects *rejects);

/* Fails unless the table's versions are free of overlaps and its heads agree with them. */
RB_CHECKED rb_status rb_merge_verify(rb_ctx *ctx, const rb_shape *shape, const rb_stored *stored,
                                     int64_t next_sk);

/* The keys, sk, action, and the old and the new interval, as int64 with RB_OPEN_END. */
RB_CHECKED rb_status rb_changes_schema(rb_ctx *ctx, const rb_shape *shape, rb_schema *schema);

/* Heads for the sink of that name, from the old `heads` and the rows as they now read. */
RB_CHECKED rb_status rb_heads_rebuild(rb_ctx *ctx, const rb_shape *shape, const rb_stack *heads,
                                      const rb_stack *rows, rb_stream **out);
