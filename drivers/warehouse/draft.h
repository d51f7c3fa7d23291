/* One table, opened from a manifest. Changing it changes nothing else until it is put. */
#pragma once

#include "drivers/warehouse/definition.h"
#include "drivers/warehouse/warehouse.h"
#include "io/store/store.h"
#include "kernel/history/head_sort.h"
#include "kernel/history/merge.h"

typedef struct {
    rb_store_table *stored;
    const char *path; /* WAREHOUSE/TABLE, for messages */
    bool exists;
    rb_manifest state;
    rb_definition definition;
    rb_shape shape; /* of a table without a key, only `rows` */
} rb_draft;

rb_store *rb_txn_store(const rb_txn *txn);
/* Writes a file that appears when the transaction commits. */
RB_CHECKED rb_status rb_txn_write_file(rb_ctx *ctx, rb_txn *txn, rb_stream *rows, const char *path);

/* A table that does not exist yet gives an empty draft. */
RB_CHECKED rb_status rb_draft_open(rb_ctx *ctx, rb_txn *txn, const char *table, rb_draft **out);
/* Refuses that instead. */
RB_CHECKED rb_status rb_draft_require(rb_ctx *ctx, rb_txn *txn, const char *table, rb_draft **out);
RB_CHECKED rb_status rb_draft_of(rb_ctx *ctx, rb_store_table *table, const rb_manifest *state,
                                 rb_draft **out);
/* Gives a new table its kind, or refuses one of another kind. */
RB_CHECKED rb_status rb_draft_expect(rb_ctx *ctx, rb_draft *draft, rb_table_kind kind);
const char *rb_table_kind_name(const rb_draft *draft);

/* Derives the shape anew, after a change to the columns or the definition. */
RB_CHECKED rb_status rb_draft_reshape(rb_ctx *ctx, rb_draft *draft);
RB_CHECKED rb_status rb_draft_put(rb_ctx *ctx, rb_draft *draft);

/* shelves.c: the table's files as stacks and sinks. */

const rb_layout *rb_shelf_layout(const rb_draft *draft, rb_shelf_kind kind);
/* `count` shelves that hold rows of that kind. */
RB_CHECKED rb_status rb_stack_of_shelves(rb_ctx *ctx, const rb_draft *draft, rb_shelf_kind kind,
                                         const rb_shelf *shelves, int count, rb_stack **out);
RB_CHECKED rb_status rb_draft_stack(rb_ctx *ctx, const rb_draft *draft, rb_shelf_kind kind,
                                    rb_stack **out);
/* Every version, orphans included, in its latest form. */
RB_CHECKED rb_status rb_draft_rows(rb_ctx *ctx, const rb_draft *draft, rb_stack **out);
/* With `history` false, only the heads and the erased keys. Never the orphans. */
RB_CHECKED rb_status rb_draft_stored(rb_ctx *ctx, const rb_draft *draft, bool history,
                                     rb_stored *out);

/* Adds the rows, ends and events. */
RB_CHECKED rb_status rb_draft_history(rb_ctx *ctx, const rb_draft *draft, rb_stored *stored);

/* These add a segment to the shelf: of what a writer got, of rows in order, or of rows that they
 * sort first. */
RB_CHECKED rb_status rb_shelve_written(rb_ctx *ctx, rb_draft *draft, rb_segment_writer *writer);
RB_CHECKED rb_status rb_shelve(rb_ctx *ctx, rb_draft *draft, rb_shelf_kind kind, rb_stream *rows);
RB_CHECKED rb_status rb_shelve_unsorted(rb_ctx *ctx, rb_draft *draft, rb_shelf_kind kind,
                                        const rb_table *rows);
RB_CHECKED rb_status rb_shelve_heads(rb_ctx *ctx, rb_draft *draft, rb_head_sorter *heads);

/* Refuses key types under which the keys erased under those of `before` would pass unnoticed. */
RB_CHECKED rb_status rb_draft_keep_erased(rb_ctx *ctx, const rb_draft *draft,
                                          const rb_shape *before);
/* Rebuilds the heads if the columns differ from those of `before` in a way that changes them. */
RB_CHECKED rb_status rb_draft_reindex(rb_ctx *ctx, rb_draft *draft, const rb_shape *before);

/* alter.c: writes the files of `before` anew, if a column has another type in the draft. */
RB_CHECKED rb_status rb_draft_retype(rb_ctx *ctx, rb_draft *draft, rb_draft before);

/* compact.c: merges segments; all of them with `whole`, or else as many as are due. */
RB_CHECKED rb_status rb_draft_compact(rb_ctx *ctx, rb_draft *draft, bool whole);

/* undo.c: the table as it was after that commit; NULL if that is no longer retained. */
RB_CHECKED rb_status rb_draft_state_at(rb_ctx *ctx, const rb_draft *draft, int64_t commit,
                                       const rb_manifest **out);
