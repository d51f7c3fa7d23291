/* The forms in which a segment's batches are written. Integers, dates and decimals
 * become the narrowest integers that hold them, decimals unscaled. Rows without ids are only ever
 * scanned, so their text becomes dictionary codes where it repeats. An Arrow file has one schema,
 * so a batch that outgrows the form starts a wider one, in files of its own. */
#pragma once

#include "io/arrow/encode.h"

enum { RB_MAX_FORMS = 12 };

typedef struct {
    int number;
    rb_ipc_columns arrow;
    rb_bytes head; /* of its files */
} rb_form;

typedef struct rb_forms rb_forms;

/* The first form has the columns as they are, with booleans as bytes and nested values packed. */
RB_CHECKED rb_status rb_forms_begin(rb_ctx *ctx, rb_schema stored, bool has_ids, rb_forms **out);

/* Puts the batch's columns in the smallest form that is to be had. Thread-safe. */
RB_CHECKED rb_status rb_forms_shrink(rb_ctx *ctx, rb_forms *self, rb_batch *batch,
                                     const rb_form **form);

/* Once all batches are shrunk: each column's values by code. No rows if no form has codes. */
RB_CHECKED rb_status rb_forms_dictionaries(rb_ctx *ctx, const rb_forms *self, rb_batch **out);
