/* What merging and adopting share: the way from a prepared batch to new segments. */
#pragma once

#include "drivers/warehouse/prepare.h"

typedef struct {
    rb_txn *txn;
    rb_draft *draft;
    rb_prepared input;
    rb_intake intake;
    rb_rejects rejects;
    rb_merge merge;

    rb_segment_writer *new_rows;
    rb_segment_writer *events;
    rb_collector *rewritten;
    rb_collector *ends;
    rb_head_sorter *heads;
} rb_load;

/* Opens the table, and defines it or checks that the options agree with it. */
RB_CHECKED rb_status rb_draft_define(rb_ctx *ctx, rb_txn *txn, const char *table,
                                     const rabbet_table_options *options, rb_draft **out);

/* Refuses a first input that lacks a column which the definition names. */
RB_CHECKED rb_status rb_load_check_names(rb_ctx *ctx, const rb_load *load);

/* Fixes a history table's times as those of `column`, unless it has rows already. */
RB_CHECKED rb_status rb_load_take_time_type(rb_ctx *ctx, rb_load *load, const rb_field *column);

/* Fits the table to the input, and gives the input the layout of the events. The caller has set
 * what is particular to it in load->intake. */
RB_CHECKED rb_status rb_load_intake(rb_ctx *ctx, rb_load *load, const char *rejects,
                                    rb_stream **out);

/* Gives load->merge its sinks, and afterwards adds what they got to the table. */
RB_CHECKED rb_status rb_load_open_sinks(rb_ctx *ctx, rb_load *load);
RB_CHECKED rb_status rb_load_finish(rb_ctx *ctx, rb_load *load, rb_load_counts *counts);

/* At once and not with the commit, so that no row is set aside without a trace. `path` may be NULL.
 */
RB_CHECKED rb_status rb_load_write_rejects(rb_ctx *ctx, const rb_load *load, const char *path);
