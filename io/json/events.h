/* The envelopes of Maxwell, Debezium and Canal, read into one form. */
#pragma once

#include "io/json/tables.h"
#include "io/reader.h"

typedef enum {
    RB_EVENT_INSERT,
    RB_EVENT_UPDATE,
    RB_EVENT_DELETE,
    RB_EVENT_TRUNCATE,
    RB_EVENT_SKIP, /* it changes no row */
} rb_event_op;

/* What every row of an event shares. */
typedef struct {
    rb_int128 position;
    int64_t micros;
    rb_bytes table;
    rb_event_op op;
    bool has_position;
    bool has_time;
} rb_envelope;

typedef struct {
    rb_envelope envelope;
    rb_event_table table;
    const rb_json_node *row;   /* an object; from Canal an array of them; NULL in a truncate */
    const rb_json_node *old;   /* the same before an update, perhaps in part; or NULL */
    const rb_json_node *types; /* Debezium's schema or Canal's mysqlType; or NULL */
} rb_event;

/* The format of which `record` is an event, or RB_FORMAT_JSONL. */
rb_format rb_event_recognise(const rb_json_node *record);

/* Whether it is a tombstone, heartbeat, transaction marker or schema change. */
bool rb_event_is_debezium_aside(const rb_json_node *record);
/* Whether it is a row that Debezium took out of its envelope, and that may stand for a delete. */
bool rb_event_is_flattened(const rb_json_node *record);

/* Where a record has the parts of an event, which is the same for all records of one pattern. Those
 * that it lacks are NULL. */
typedef struct {
    const rb_json_node *body; /* the record, or the payload that it wraps */
    const rb_json_node *op, *row, *old, *types;
    const rb_json_node *database, *schema, *table;
    const rb_json_node *time, *micros, *relay_time;
    const rb_json_node *file, *offset, *row_number, *sequence, *lsn, *commit_lsn;
} rb_event_parts;

void rb_event_find_parts(rb_format format, const rb_json_node *record, rb_event_parts *parts);

/* Returns NULL, or why `record` is no good as an event. The table is filled in even so. */
const char *rb_event_read(rb_format format, const rb_json_node *record, const rb_event_parts *parts,
                          rb_event *event);
