#include "io/json/events.h"

#include "kernel/text/ascii.h"

static const char NO_KEY[] =
    "this delete carries no key, so its row cannot be found; give the source table a primary key "
    "or a replica identity";

/* A position is one number: a binlog's file, then 12 digits of offset and 10 of row. */
static const int64_t OFFSET_LIMIT = 1000000000000;
static const int64_t ROW_LIMIT = 10000000000;
static const int64_t FILE_LIMIT = 1000000000000000;

/* Takes up to 18 digits off the end of `text`, and the separator before them. */
static int64_t take_last_number(rb_bytes *text) {
    int64_t number = 0;
    int64_t weight = 1;
    for (int digits = 0; text->size > 0; digits++, weight *= 10) {
        char digit = text->data[--text->size];
        if (!rb_is_digit(digit) || digits == 18)
            break;
        number += (digit - '0') * weight;
    }
    return number;
}

static void set_binlog_position(rb_envelope *envelope, rb_bytes file, int64_t offset, int64_t row) {
    int64_t number = take_last_number(&file);
    envelope->has_position =
        number < FILE_LIMIT && offset >= 0 && offset < OFFSET_LIMIT && row >= 0 && row < ROW_LIMIT;
    envelope->position =
        envelope->has_position ? ((rb_int128)number * OFFSET_LIMIT + offset) * ROW_LIMIT + row : 0;
}

static void set_time(rb_envelope *envelope, const rb_json_node *time, int64_t micros_per_unit) {
    int64_t units;
    envelope->has_time = rb_json_integer(time, &units) &&
                         !__builtin_mul_overflow(units, micros_per_unit, &envelope->micros);
}

static int64_t integer_or(const rb_json_node *node, int64_t otherwise) {
    int64_t value;
    return rb_json_integer(node, &value) ? value : otherwise;
}

static const char *check_row(const rb_event *event, const rb_json_node *row) {
    if (rb_json_is(row, RB_JSON_OBJECT) && row->span > 1)
        return NULL;
    return event->envelope.op == RB_EVENT_DELETE
               ? NO_KEY
               : "this event carries no row; check that it is whole, and --format";
}

/* Maxwell */

RB_INLINE bool read_maxwell_op(const rb_json_node *type, rb_event_op *op) {
    if (!rb_json_is(type, RB_JSON_STRING))
        return false;
    if (rb_json_text_is(type, "update"))
        *op = RB_EVENT_UPDATE;
    else if (rb_json_text_is(type, "insert") || rb_json_text_is(type, "bootstrap-insert"))
        *op = RB_EVENT_INSERT;
    else if (rb_json_text_is(type, "delete"))
        *op = RB_EVENT_DELETE;
    else if (rb_json_text_is(type, "bootstrap-start") ||
             rb_json_text_is(type, "bootstrap-complete") || rb_json_text_is(type, "heartbeat") ||
             rb_starts_with(rb_json_text(type), "table-") ||
             rb_starts_with(rb_json_text(type), "database-"))
        *op = RB_EVENT_SKIP;
    else
        return false;
    return true;
}

static void find_maxwell(const rb_json_node *record, rb_event_parts *parts) {
    RB_JSON_EACH (member, record) {
        if (rb_json_key_is(member, "database"))
            parts->database = member;
        else if (rb_json_key_is(member, "table"))
            parts->table = member;
        else if (rb_json_key_is(member, "type"))
            parts->op = member;
        else if (rb_json_key_is(member, "ts"))
            parts->time = member;
        else if (rb_json_key_is(member, "data"))
            parts->row = member;
        else if (rb_json_key_is(member, "old"))
            parts->old = member;
        else if (rb_json_key_is(member, "position"))
            parts->file = member;
        else if (rb_json_key_is(member, "xoffset"))
            parts->row_number = member;
    }
}

static const char *read_maxwell(const rb_event_parts *parts, rb_event *event) {
    set_time(&event->envelope, parts->time, 1000000);
    event->row = parts->row;
    event->old = parts->old;
    if (!read_maxwell_op(parts->op, &event->envelope.op))
        return "this is no Maxwell event: its type is not insert, update, delete, bootstrap-*, "
               "table-* or database-*; check --format";
    if (event->envelope.op == RB_EVENT_SKIP)
        return NULL;
    if (!event->row && rb_json_member(parts->body, "encrypted"))
        return "this event's row is encrypted; decrypt it, or run Maxwell with encrypt=none";
    if (rb_json_is(parts->file, RB_JSON_STRING)) {
        /* master.000006:800911. A transaction's last row has no xoffset. */
        rb_bytes file = rb_json_text(parts->file);
        int64_t offset = take_last_number(&file);
        set_binlog_position(&event->envelope, file, offset,
                            integer_or(parts->row_number, ROW_LIMIT - 1));
    }
    return check_row(event, event->row);
}

/* Debezium */

/* PostgreSQL's ["last committed LSN","this LSN"], of which either may be null. */
static void set_sequence_position(rb_envelope *envelope, rb_bytes sequence, int64_t lsn) {
    const char *comma = memchr(sequence.data, ',', sequence.size);
    rb_bytes first = {sequence.data, comma ? (size_t)(comma - sequence.data) : 0};
    rb_bytes halves[] = {first, {first.data + first.size, sequence.size - first.size}};
    int64_t numbers[2];
    for (int at = 0; at < 2; at++) {
        rb_bytes *half = &halves[at];
        while (half->size && !rb_is_digit(half->data[half->size - 1]))
            half->size--;
        numbers[at] = take_last_number(half);
    }
    envelope->has_position = comma || lsn >= 0;
    envelope->position = numbers[0] * rb_power_of_ten(19) + (lsn >= 0 ? lsn : numbers[1]);
}

/* SQL Server's 00000027:00000758:0005. */
static void set_hex_position(rb_envelope *envelope, rb_bytes lsn) {
    envelope->position = 0;
    envelope->has_position = lsn.size > 0 && lsn.size <= 30;
    for (size_t at = 0; at < lsn.size && envelope->has_position; at++) {
        char digit = lsn.data[at];
        if (digit != ':')
            envelope->position = envelope->position * 16 + RB_MAX(rb_hex_digit(digit), 0);
    }
}

static void find_debezium_source(const rb_json_node *source, rb_event_parts *parts) {
    RB_JSON_EACH (member, source) {
        if (rb_json_key_is(member, "db"))
            parts->database = member;
        else if (rb_json_key_is(member, "schema"))
            parts->schema = member;
        else if (rb_json_key_is(member, "table") || rb_json_key_is(member, "collection"))
            parts->table = member;
        else if (rb_json_key_is(member, "ts_ms"))
            parts->time = member;
        else if (rb_json_key_is(member, "ts_us"))
            parts->micros = member;
        else if (rb_json_key_is(member, "file"))
            parts->file = member;
        else if (rb_json_key_is(member, "pos"))
            parts->offset = member;
        else if (rb_json_key_is(member, "row"))
            parts->row_number = member;
        else if (rb_json_key_is(member, "sequence"))
            parts->sequence = member;
        else if (rb_json_key_is(member, "lsn") || rb_json_key_is(member, "scn"))
            parts->lsn = member;
        else if (rb_json_key_is(member, "commit_lsn"))
            parts->commit_lsn = member;
    }
}

static void read_debezium_source(const rb_event_parts *parts, rb_envelope *envelope) {
    bool in_micros = rb_json_is(parts->micros, RB_JSON_NUMBER);
    set_time(envelope, in_micros ? parts->micros : parts->time, in_micros ? 1 : 1000);
    if (!envelope->has_time)
        set_time(envelope, parts->relay_time, 1000);
    if (rb_json_is(parts->file, RB_JSON_STRING)) {
        set_binlog_position(envelope, rb_json_text(parts->file),
                            parts->offset ? integer_or(parts->offset, -1) : 0,
                            integer_or(parts->row_number, 0));
        return;
    }
    set_hex_position(envelope, rb_json_string(parts->commit_lsn));
    if (!envelope->has_position)
        set_sequence_position(envelope, rb_json_string(parts->sequence),
                              integer_or(parts->lsn, -1));
}

static bool read_debezium_op(const rb_json_node *letter, rb_event_op *op) {
    static const char letters[] = {'c', 'r', 'u', 'd', 't', 'm'};
    static const rb_event_op ops[] = {RB_EVENT_INSERT, RB_EVENT_INSERT,   RB_EVENT_UPDATE,
                                      RB_EVENT_DELETE, RB_EVENT_TRUNCATE, RB_EVENT_SKIP};
    rb_bytes text = rb_json_string(letter);
    const char *found = text.size == 1 ? memchr(letters, text.data[0], sizeof letters) : NULL;
    if (found)
        *op = ops[found - letters];
    return found != NULL;
}

/* The event within the schema/payload wrapper, if there is one. */
static const rb_json_node *unwrap(const rb_json_node *record) {
    return rb_json_member(record, "payload") ?: record;
}

/* A schema change, a transaction's boundary or a heartbeat. */
static bool is_debezium_notice(const rb_json_node *payload) {
    return (rb_json_member(payload, "source") && rb_json_member(payload, "ddl")) ||
           (rb_json_member(payload, "status") && rb_json_member(payload, "event_count")) ||
           (payload->span == 2 && rb_json_member(payload, "ts_ms"));
}

static void find_debezium(const rb_json_node *record, rb_event_parts *parts) {
    const rb_json_node *payload = parts->body = unwrap(record);
    parts->op = rb_json_member(payload, "op");
    parts->row = rb_json_member(payload, "after");
    parts->old = rb_json_member(payload, "before");
    parts->relay_time = rb_json_member(payload, "ts_ms");
    parts->types = payload == record ? NULL : rb_json_member(record, "schema");
    const rb_json_node *source = rb_json_member(payload, "source");
    if (rb_json_is(source, RB_JSON_OBJECT))
        find_debezium_source(source, parts);
}

static const char *read_debezium(const rb_event_parts *parts, rb_event *event) {
    if (parts->body->kind == RB_JSON_NULL)
        return NULL;
    if (!read_debezium_op(parts->op, &event->envelope.op))
        return is_debezium_notice(parts->body)
                   ? NULL
                   : "this is no Debezium event: its op is not c, u, d, r, t or m; check --format";
    read_debezium_source(parts, &event->envelope);
    if (event->envelope.op >= RB_EVENT_TRUNCATE)
        return NULL;
    event->old = parts->old;
    event->row = event->envelope.op == RB_EVENT_DELETE ? parts->old : parts->row;
    if (rb_json_is(event->row, RB_JSON_STRING))
        return "this event holds a MongoDB document, not a row; flatten it with Debezium's "
               "ExtractNewDocumentState";
    return check_row(event, event->row);
}

/* Canal */

static bool read_canal_op(const rb_json_node *record, const rb_json_node *type, rb_event_op *op) {
    if (!rb_json_is(type, RB_JSON_STRING))
        return false;
    /* INIT is a row of the first snapshot, in the Canal format as other tools write it. */
    if (rb_json_text_is(type, "INSERT") || rb_json_text_is(type, "INIT"))
        *op = RB_EVENT_INSERT;
    else if (rb_json_text_is(type, "UPDATE"))
        *op = RB_EVENT_UPDATE;
    else if (rb_json_text_is(type, "DELETE"))
        *op = RB_EVENT_DELETE;
    else if (rb_json_text_is(type, "TRUNCATE"))
        *op = RB_EVENT_TRUNCATE;
    else {
        /* QUERY is a statement's text, logged beside its rows. */
        const rb_json_node *ddl = rb_json_member(record, "isDdl");
        *op = RB_EVENT_SKIP;
        return ddl &&
               (rb_json_text_is(ddl, "true") || rb_json_is_null(rb_json_member(record, "data")));
    }
    return true;
}

static void find_canal(const rb_json_node *record, rb_event_parts *parts) {
    parts->database = rb_json_member(record, "database");
    parts->table = rb_json_member(record, "table");
    parts->op = rb_json_member(record, "type");
    parts->time = rb_json_member(record, "es") ?: rb_json_member(record, "ts");
    parts->row = rb_json_member(record, "data");
    parts->old = rb_json_member(record, "old");
    parts->types = rb_json_member(record, "mysqlType");
}

static const char *read_canal(const rb_event_parts *parts, rb_event *event) {
    if (!read_canal_op(parts->body, parts->op, &event->envelope.op))
        return "this is no Canal event: its type is not INSERT, UPDATE, DELETE or TRUNCATE, and "
               "it is no DDL; check --format";
    set_time(&event->envelope, parts->time, 1000);
    if (event->envelope.op >= RB_EVENT_TRUNCATE)
        return NULL;
    event->row = parts->row;
    event->old = parts->old;
    if (!rb_json_is(event->row, RB_JSON_ARRAY))
        return rb_json_string(rb_json_member(parts->body, "sql")).size
                   ? "this event carries a statement instead of its rows; set binlog_format=ROW"
                   : check_row(event, NULL);

    RB_JSON_EACH (row, event->row) {
        const char *fault = check_row(event, row);
        if (fault)
            return fault;
    }
    if (event->envelope.op != RB_EVENT_UPDATE || !rb_json_is(event->old, RB_JSON_ARRAY) ||
        event->old->span == 1) {
        event->old = NULL;
        return NULL;
    }
    return rb_json_count(event->old) > rb_json_count(event->row)
               ? "this update has more old rows than new ones; mend it"
               : NULL;
}

rb_format rb_event_recognise(const rb_json_node *record) {
    rb_event_op op;
    const rb_json_node *payload = unwrap(record);
    if (read_debezium_op(rb_json_member(payload, "op"), &op) &&
        (rb_json_member(payload, "before") || rb_json_member(payload, "after") ||
         rb_json_is(rb_json_member(payload, "source"), RB_JSON_OBJECT)))
        return RB_FORMAT_DEBEZIUM;

    const rb_json_node *data = rb_json_member(record, "data");
    if (read_canal_op(record, rb_json_member(record, "type"), &op) &&
        (rb_json_is(data, RB_JSON_ARRAY) || rb_json_member(record, "isDdl")))
        return RB_FORMAT_CANAL;
    if (read_maxwell_op(rb_json_member(record, "type"), &op) &&
        (op == RB_EVENT_SKIP ? rb_json_member(record, "database") != NULL
                             : rb_json_is(data, RB_JSON_OBJECT) ||
                                   rb_json_is(rb_json_member(record, "encrypted"), RB_JSON_OBJECT)))
        return RB_FORMAT_MAXWELL;
    return RB_FORMAT_JSONL;
}

bool rb_event_is_debezium_aside(const rb_json_node *record) {
    bool wrapped = rb_json_member(record, "schema") && rb_json_count(record) == 2;
    const rb_json_node *payload = wrapped ? unwrap(record) : record;
    return rb_json_is_null(payload) || is_debezium_notice(payload);
}

bool rb_event_is_flattened(const rb_json_node *record) {
    const rb_json_node *payload = unwrap(record);
    return rb_json_member(payload, "__deleted") || rb_json_member(payload, "__op");
}

void rb_event_find_parts(rb_format format, const rb_json_node *record, rb_event_parts *parts) {
    *parts = (rb_event_parts){.body = record};
    if (record->kind != RB_JSON_OBJECT)
        return;
    if (format == RB_FORMAT_MAXWELL)
        find_maxwell(record, parts);
    else if (format == RB_FORMAT_CANAL)
        find_canal(record, parts);
    else
        find_debezium(record, parts);
}

const char *rb_event_read(rb_format format, const rb_json_node *record, const rb_event_parts *parts,
                          rb_event *event) {
    event->table = (rb_event_table){rb_json_string(parts->database), rb_json_string(parts->schema),
                                    rb_json_string(parts->table)};
    event->envelope = (rb_envelope){.op = RB_EVENT_SKIP, .table = rb_json_string(parts->table)};
    event->row = event->old = NULL;
    event->types = parts->types;
    if (record->kind == RB_JSON_NULL) /* Kafka's tombstone */
        return NULL;
    if (record->kind != RB_JSON_OBJECT)
        return "this record is no change event, since it is no JSON object; mend it";
    return format == RB_FORMAT_MAXWELL ? read_maxwell(parts, event)
           : format == RB_FORMAT_CANAL ? read_canal(parts, event)
                                       : read_debezium(parts, event);
}
