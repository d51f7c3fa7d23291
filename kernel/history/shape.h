/* What the kernel knows of a keyed table, and the layouts of the rows that it keeps for one.
 *
 *   rows    one for each version, by surrogate key; never holds where the version ends
 *   ends    where a version ends, by surrogate key; a version without one is open
 *   heads   one for each key, by hash: all that a load needs to tell what changed
 *   events  with event time: every event as it came, so that a late one can be spliced in */
#pragma once

#include "kernel/column/column.h"

#define RB_OPEN_END INT64_MAX
#define RB_NO_ID INT64_MIN

/* What a change to a column does. */
typedef enum {
    RB_TRACKED, /* opens a version */
    RB_OVERWRITTEN,
    RB_OVERWRITTEN_IN_CURRENT,
    RB_FIXED,
    RB_CARRIED, /* nothing: a version holds the value of the row that opened it */
    RB_KEY,
} rb_treatment;

enum { RB_TREATMENTS = RB_KEY };

/* Files know a column by an id that outlasts renames. Id 0 is a column that is not stored. */
typedef struct {
    rb_schema schema;
    int32_t *ids;
} rb_layout;

/* The position of the column with that id, or -1. */
int rb_layout_find(const rb_layout *layout, int32_t id);

enum { RB_MAX_COLUMN_ID = 32767 };

/* RB_ROWS_PREVIOUS chains the versions of a key, back from its head. */
enum { RB_ROWS_SK, RB_ROWS_VERSION, RB_ROWS_FROM, RB_ROWS_PREVIOUS, RB_ROWS_DATA };
enum { RB_ENDS_SK, RB_ENDS_TO, RB_ENDS_COLUMNS };
/* The keys are followed by the order memory. */
enum { RB_HEADS_RECORD, RB_HEADS_SLOT, RB_HEADS_OVERWRITTEN, RB_HEADS_EVENT, RB_HEADS_KEYS };

/* A batch on its way in has the layout of the events. Order and data columns follow these. */
enum {
    RB_EVENTS_ID, /* on the way in: the surrogate key, if the input brings it */
    RB_EVENTS_PREVIOUS,
    RB_EVENTS_OP,
    RB_EVENTS_TIME,
    RB_EVENTS_ABSENT, /* a bit for each column id that was not supplied; empty if all were */
    RB_EVENTS_PLACE,
    RB_EVENTS_HEAD, /* the location of the key's head */

    RB_EVENTS_GROUP,   /* 0 if the key has a current version: those are numbered first */
    RB_EVENTS_END,     /* of an adopted version */
    RB_EVENTS_VERSION, /* likewise */
    RB_EVENTS_ORDER,
};

/* No column has this bit of RB_EVENTS_ABSENT. It marks a row of --partial, for which a NULL in a
 * fixed column is no first value. */
enum { RB_FILLS_FIXED = 0 };

/* The numbers are stored. */
typedef enum {
    RB_OP_UPSERT,
    RB_OP_DELETE,
    RB_OP_DELETE_UNORDERED, /* it has no order of its own, and follows all that came before it */
    RB_OP_MISSING,          /* the key is absent from a snapshot */
    RB_OP_TRUNCATE,
    RB_OP_REJECTED,
} rb_op;

typedef struct {
    rb_layout data;
    rb_treatment *treatments;
    int *keys;
    int key_count;
    rb_schema order;
    bool history;
    bool event_time;
    rb_type time_type;
    uint64_t seed;
    uint64_t hash_mask;

    /* Set by rb_shape_finish. */
    bool treats[RB_TREATMENTS];
    bool overwrites;
    bool hash_is_key; /* equal hashes mean equal keys */
    int events_data;  /* the first data column of `events` */
    rb_layout rows;
    rb_layout ends;
    rb_layout heads;
    rb_layout events;
    rb_layout erased; /* the two halves of a key's digest */
} rb_shape;

RB_CHECKED rb_status rb_shape_finish(rb_ctx *ctx, rb_shape *shape);

/* Views of the key columns among `data`, in key order. */
RB_CHECKED rb_status rb_shape_keys(rb_ctx *ctx, const rb_shape *shape, const rb_column *data,
                                   rb_column **keys);
bool rb_key_is_null(const rb_shape *shape, const rb_column *data, int32_t row);

/* For holding many events in little memory: narrows the data columns that would be copied, the keys
 * aside. Only a gather may read them afterwards. */
RB_CHECKED rb_status rb_narrow_payload(rb_ctx *ctx, const rb_shape *shape, rb_batch *events);

/* Times as a column of the table's time type, without validity. */
RB_CHECKED rb_status rb_time_column(rb_ctx *ctx, const rb_shape *shape, const int64_t *times,
                                    int32_t count, rb_column *out);
/* Marks as NULL the rows where `values` holds `none`. */
RB_CHECKED rb_status rb_null_where(rb_ctx *ctx, const int64_t *values, int32_t count, int64_t none,
                                   rb_column *column);
/* NULL for RB_NO_ID, with a zero beneath that keeps the stored column narrow. */
RB_CHECKED rb_status rb_id_column(rb_ctx *ctx, const int64_t *ids, int32_t count, rb_column *out);
/* A batch of NULLs. */
RB_CHECKED rb_status rb_blank_batch(rb_ctx *ctx, const rb_schema *schema, int32_t rows,
                                    rb_batch *out);
