#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "kernel/relational/compare.h"
#include "kernel/relational/sort.h"
#include "tests/unit/support/shapes.h"

#define PLENTY (INT64_C(1) << 34)

static const int keys[] = {0, 1, 2};

typedef struct {
    int key_count;
    int64_t *ids;
    bool *starts;
    int64_t count;
    const rb_table *last_source;
} result;

static rb_status record_piece(rb_ctx *ctx, void *state, const rb_sorted_piece *piece) {
    result *sorted = state;
    if (!piece->starts_key[0])
        return RB_FAIL(ctx, RB_FAILED, "a key is split between pieces");
    RB_TRY(rb_turn_wait(ctx, sorted));
    sorted->last_source = piece->table;
    for (int64_t i = 0; i < piece->count; i++, sorted->count++) {
        rb_row row = piece->rows[i];
        const rb_column *ids = rb_table_chunk(piece->table, sorted->key_count, row);
        sorted->ids[sorted->count] = rb_int_at(RB_INT64, ids, rb_row_index(row));
        sorted->starts[sorted->count] = piece->starts_key[i];
    }
    return RB_OK;
}

/* Ascending by key and then by id, over as many rows as there are, leaves only one order.
 * Returns whether the pieces came from copies. */
static bool check_sort(const rb_table *table, int key_count, int threads, int64_t memory) {
    size_t rows = (size_t)table->rows;
    result sorted = {key_count, calloc(rows + 1, sizeof(int64_t)), calloc(rows + 1, 1), 0, table};
    shapes_call call;
    rb_ctx *ctx = shapes_begin(&call, threads, memory);
    assert_int_equal(rb_sort_pieces(ctx, table, keys, key_count, 5000, record_piece, &sorted), 0);
    rb_env_end(&call.env);
    assert_int_equal(sorted.count, rows);
    for (size_t i = 1; i < rows; i++) {
        int order = rb_compare_rows(table, keys, key_count, rb_row_at(table, sorted.ids[i - 1]),
                                    rb_row_at(table, sorted.ids[i]));
        assert_true(order < 0 || (order == 0 && sorted.ids[i - 1] < sorted.ids[i]));
        assert_int_equal(sorted.starts[i], order != 0);
    }
    free(sorted.ids);
    free(sorted.starts);
    return sorted.last_source != table;
}

static void check_shapes(const shape *shapes, int count, int64_t rows) {
    shapes_call maker;
    const rb_table *table = shapes_table(shapes_begin(&maker, 1, PLENTY), shapes, count, rows, 7);
    check_sort(table, count, 3, PLENTY);
    if (rows > 10000)
        check_sort(table, count, 2, rows * 16);
    rb_env_end(&maker.env);
}

static void sorts_every_shape_at_every_size(void **state) {
    (void)state;
    static const int64_t sizes[] = {0, 1, 2, 30, 5000, 40000};
    for (shape form = 0; form < SHAPE_COUNT; form++)
        for (int i = 0; i < RB_COUNT(sizes); i++)
            check_shapes(&form, 1, sizes[i]);
}

static void sorts_composite_keys(void **state) {
    (void)state;
    for (shape first = 0; first < SHAPE_COUNT; first++)
        for (shape second = 0; second < SHAPE_COUNT; second++)
            check_shapes((shape[]){first, second, SHAPE_DENSE}, 3, 2000);
}

static void sorts_hot_keys_on_all_threads(void **state) {
    (void)state;
    check_shapes((shape[]){SHAPE_HOT}, 1, 400000);
    check_shapes((shape[]){SHAPE_HOT, SHAPE_PREFIXED_TEXT}, 2, 500000);
    check_shapes((shape[]){SHAPE_FLAG, SHAPE_SPARSE}, 2, 300000);
}

static void stages_a_large_table_unless_it_is_in_order(void **state) {
    (void)state;
    static const shape forms[] = {SHAPE_SPARSE, SHAPE_DENSE, SHAPE_ASCENDING};
    int columns[60] = {0};
    for (int i = 1; i < RB_COUNT(columns); i++)
        columns[i] = 1;
    for (int i = 0; i < RB_COUNT(forms); i++) {
        shapes_call maker;
        rb_ctx *ctx = shapes_begin(&maker, 1, PLENTY);
        rb_table *wide;
        assert_int_equal(rb_table_select(ctx, shapes_table(ctx, &forms[i], 1, 300000, 7), columns,
                                         RB_COUNT(columns), &wide),
                         RB_OK);
        assert_int_equal(check_sort(wide, 1, 3, PLENTY), forms[i] != SHAPE_ASCENDING);
        rb_env_end(&maker.env);
    }
}

static void orders_floats_and_nulls(void **state) {
    (void)state;
    const double values[] = {9, -INFINITY, -1, -0.0, 0.0, 1e-310, INFINITY, NAN, -NAN};
    const int places[] = {0, 1, 2, 3, 3, 4, 5, 6, 6};
    rb_column column = rb_column_of(values, sizeof *values);
    column.validity = (const uint8_t[]){0xFE, 0xFF};
    for (int a = 0; a < RB_COUNT(values); a++)
        for (int b = 0; b < RB_COUNT(values); b++)
            assert_int_equal(rb_compare(RB_FLOAT64, &column, a, &column, b),
                             (places[a] > places[b]) - (places[a] < places[b]));
}

static void orders_text_by_its_bytes(void **state) {
    (void)state;
    rb_column column = {.values = "BBaaaa\0é", .offsets = (const int32_t[]){0, 0, 1, 3, 4, 7, 9}};
    for (int row = 1; row < 6; row++)
        assert_true(rb_compare(RB_TEXT, &column, row - 1, &column, row) < 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_every_shape_at_every_size),
        cmocka_unit_test(sorts_composite_keys),
        cmocka_unit_test(sorts_hot_keys_on_all_threads),
        cmocka_unit_test(stages_a_large_table_unless_it_is_in_order),
        cmocka_unit_test(orders_floats_and_nulls),
        cmocka_unit_test(orders_text_by_its_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
