#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernel/column/copy.h"
#include "kernel/relational/hash/keys.h"
#include "kernel/relational/operator.h"
#include "tests/unit/support/shapes.h"

#define PLENTY (INT64_C(1) << 34)

static const shape shapes[] = {SHAPE_FLAG,    SHAPE_DENSE,      SHAPE_NULLABLE,
                               SHAPE_DECIMAL, SHAPE_SHORT_TEXT, SHAPE_PREFIXED_TEXT};

static void assert_same_row(const rb_table *table, rb_row id, const rb_batch *batch, int32_t row) {
    for (int i = 0; i < table->schema.count; i++) {
        const rb_column *found = &batch->columns[i];
        bool valid = id != RB_NO_ROW && rb_is_valid(rb_table_chunk(table, i, id), rb_row_index(id));
        assert_int_equal(rb_is_valid(found, row), valid);
        if (valid)
            assert_true(
                rb_bytes_equal(rb_bytes_at(found, row),
                               rb_bytes_at(rb_table_chunk(table, i, id), rb_row_index(id))));
    }
}

static void gathers_rows_near_or_far_apart(void **state) {
    (void)state;
    static rb_row rows[RB_BATCH_ROWS];
    static const int32_t counts[] = {1, 7, 9, 5000, RB_BATCH_ROWS};
    shapes_call call;
    rb_ctx *ctx = shapes_begin(&call, 1, PLENTY);
    const rb_table *table = shapes_table(ctx, shapes, RB_COUNT(shapes), 300000, 3);
    for (int turn = 0; turn < 2 * RB_COUNT(counts); turn++) {
        int32_t count = counts[turn / 2];
        uint64_t range = turn % 2 ? (uint64_t)table->rows : 100;
        for (int32_t i = 0; i < count; i++) {
            uint64_t bits = rb_mix((uint64_t)i + 1);
            rows[i] = bits % 9 ? rb_row_at(table, (int64_t)rb_hash_below(bits, range)) : RB_NO_ROW;
        }
        assert_int_equal(rb_rows_are_scattered(rows, count), turn % 2 && count >= 5000);
        rb_batch batch;
        assert_int_equal(rb_table_gather(ctx, table, rows, count, &batch), RB_OK);
        for (int32_t i = 0; i < count; i++)
            assert_same_row(table, rows[i], &batch, i);
    }
    rb_env_end(&call.env);
}

static void a_missing_row_holds_nothing_of_another(void **state) {
    (void)state;
    enum { COUNT = 70 };
    rb_column columns[] = {rb_column_of((const int64_t[]){7}, sizeof(int64_t)),
                           {.values = "abc", .offsets = (const int32_t[]){0, 3}}};
    shapes_call call;
    rb_ctx *ctx = shapes_begin(&call, 1, PLENTY);
    for (int32_t present = -1; present < COUNT; present++) {
        rb_row rows[COUNT];
        for (int32_t i = 0; i < COUNT; i++)
            rows[i] = i == present ? 0 : RB_NO_ROW;
        rb_batch out;
        assert_int_equal(rb_batch_gather(ctx, &(rb_batch){columns, 1}, 2, rows, COUNT, &out),
                         RB_OK);
        for (int32_t i = 0; i < COUNT; i++) {
            assert_int_equal(rb_is_valid(&out.columns[0], i), i == present);
            assert_int_equal(rb_int_at(RB_INT64, &out.columns[0], i), i == present ? 7 : 0);
            assert_int_equal(rb_bytes_at(&out.columns[1], i).size, i == present ? 3 : 0);
        }
    }
    rb_env_end(&call.env);
}

static void a_batch_past_two_gibibytes_is_asked_to_shrink(void **state) {
    (void)state;
    static char text[40000];
    static rb_row rows[RB_BATCH_ROWS];
    rb_column one = {.values = text, .offsets = (const int32_t[]){0, sizeof text}};
    shapes_call call;
    rb_ctx *ctx = shapes_begin(&call, 1, PLENTY);
    assert_int_equal(rb_gather(ctx, rb_chunks_of(&one), rows, RB_BATCH_ROWS, &one), RB_OVERSIZE);
    rb_env_end(&call.env);
}

static rb_status push_passing(rb_ctx *ctx, void *table, int64_t part, rb_sink sink) {
    const rb_table *from = table;
    rb_batch batch, rest;
    RB_TRY(rb_borrow_batch(ctx, from, part, &batch));
    if (batch.rows < 2)
        return rb_push(ctx, sink, &batch);
    RB_TRY(rb_batch_slice(ctx, &batch, from->schema.count, 1, batch.rows - 1, &rest));
    batch.rows = 1;
    RB_TRY(rb_push(ctx, sink, &batch));
    return rb_push(ctx, sink, &rest);
}

static void a_spilled_table_has_the_same_rows(void **state) {
    (void)state;
    shapes_call maker, call;
    rb_table *table =
        shapes_table(shapes_begin(&maker, 1, PLENTY), shapes, RB_COUNT(shapes), 100000, 5);
    rb_ctx *ctx = shapes_begin(&call, 3, 1 << 16);
    rb_stream *stream;
    rb_table *kept;
    assert_int_equal(rb_stream_of_parts(ctx, table->schema, "t", table->batch_count, push_passing,
                                        table, &stream),
                     RB_OK);
    assert_int_equal(rb_collect(ctx, stream, &kept), RB_OK);
    assert_false(kept->copied);
    assert_int_equal(kept->rows, table->rows);
    for (int64_t at = 0; at < table->rows; at++) {
        rb_row row = rb_row_at(kept, at);
        assert_same_row(table, rb_row_at(table, at), &kept->batches[rb_row_batch(row)],
                        rb_row_index(row));
    }
    rb_env_end(&call.env);
    rb_env_end(&maker.env);
}

static void short_values_differ_in_any_byte(void **state) {
    (void)state;
    for (size_t size = 0; size < 40; size++)
        for (size_t at = 0; at <= size; at++) {
            char a[41] = {0}, b[41] = {0};
            b[at] = 1;
            assert_int_equal(rb_same_bytes(a, b, size), at == size);
            rb_copy_exactly(a, b, size);
            assert_int_equal(a[at], at < size);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gathers_rows_near_or_far_apart),
        cmocka_unit_test(a_missing_row_holds_nothing_of_another),
        cmocka_unit_test(a_batch_past_two_gibibytes_is_asked_to_shrink),
        cmocka_unit_test(a_spilled_table_has_the_same_rows),
        cmocka_unit_test(short_values_differ_in_any_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
