/* Printing and parsing single values, against the C library. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "kernel/base/cpu.h"
#include "kernel/text/format.h"
#include "kernel/text/number.h"
#include "kernel/text/parse.h"
#include "kernel/text/quick.h"
#include "kernel/text/utf8.h"

enum { TEXT_BYTES = RB_SCALAR_TEXT_BYTES + RB_CELL_SLACK };

static rb_bytes print(const rb_type *type, const void *value, char text[TEXT_BYTES]) {
    memset(text, '7', TEXT_BYTES);
    *rb_format_scalar(type, value, text) = '\0';
    return rb_bytes_of(text);
}

static rb_cell cell_of(rb_bytes text) {
    return (rb_cell){text.data, (uint32_t)text.size, RB_CELL_BARE};
}

static void check_integer(int64_t value) {
    char text[TEXT_BYTES];
    char expected[TEXT_BYTES];
    rb_bytes printed = print(&RB_TYPE(RB_INT64), &value, text);
    snprintf(expected, sizeof expected, "%" PRId64, value);
    assert_string_equal(text, expected);
    int64_t read = 0;
    assert_true(rb_parse_value(&RB_TYPE(RB_INT64), printed, &read) && read == value);
    bool is_short = printed.size - (value < 0) <= RB_QUICK_DIGITS;
    assert_int_equal(rb_quick_integer(cell_of(printed), &read) && read == value, is_short);
}

static void integers_of_every_length(void **state) {
    (void)state;
    for (int exponent = 0; exponent <= 18; exponent++)
        for (int64_t step = -120; step <= 120; step++) {
            check_integer((int64_t)rb_power_of_ten(exponent) + step);
            check_integer(step - (int64_t)rb_power_of_ten(exponent));
        }
    check_integer(INT64_MIN);
    check_integer(INT64_MAX);
}

static void no_other_byte_passes_for_a_digit(void **state) {
    (void)state;
    for (size_t size = 2; size <= RB_QUICK_DIGITS; size++)
        for (size_t at = 1; at < size; at++)
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                char text[TEXT_BYTES];
                int64_t value;
                memset(text, '9', sizeof text);
                text[at] = (char)byte;
                assert_int_equal(rb_quick_integer(cell_of((rb_bytes){text, size}), &value),
                                 byte >= '0' && byte <= '9');
            }
}

static void decimals_at_every_scale(void **state) {
    (void)state;
    for (int scale = 0; scale <= RB_MAX_PRECISION; scale++)
        for (int digits = 0; digits <= RB_MAX_PRECISION; digits++) {
            rb_type type = {
                .kind = RB_DECIMAL, .precision = RB_MAX_PRECISION, .scale = (int16_t)scale};
            rb_int128 value = 1 - rb_power_of_ten(digits);
            rb_int128 read = 1;
            char text[TEXT_BYTES];
            rb_bytes printed = print(&type, &value, text);
            assert_int_equal(printed.size, (digits > 0) + RB_MAX(digits, scale + 1) + (scale > 0));
            assert_true(rb_parse_value(&type, printed, &read) && read == value);
        }
}

static void the_quick_test_of_floats_agrees_with_printing(void **state) {
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    int sure = 0;
    int surviving = 0;
    for (int i = 0; i < 200000; i++) {
        char text[TEXT_BYTES] = {0};
        double size = erand48(seed) * (double)rb_power_of_ten(i % 17) / 99;
        snprintf(text, RB_SCALAR_TEXT_BYTES, "%.*g", 16 + i % 3, size);
        text[strlen(text) - 1] ^= (char)(i % 5 == 0);
        rb_quick_number quick;
        rb_number number;
        double value;
        if (!rb_quick_decimal(cell_of(rb_bytes_of(text)), '.', &quick))
            continue;
        assert_true(rb_number_scan(rb_bytes_of(text), '.', &number));
        bool is_sure = rb_quick_float(cell_of(rb_bytes_of(text)), &quick, false, &value);
        assert_true(value == strtod(text, NULL));
        assert_true(!is_sure || rb_number_survives_float(&number));
        sure += is_sure;
        surviving += rb_number_survives_float(&number);
    }
    assert_true(sure > surviving * 9 / 10);
}

static void days_agree_with_gmtime(void **state) {
    (void)state;
    for (int64_t days = INT32_MIN; days <= INT32_MAX; days += imaxabs(days) < 150000 ? 1 : 9973) {
        time_t seconds = days * RB_SECONDS_PER_DAY;
        struct tm expected;
        assert_non_null(gmtime_r(&seconds, &expected));
        rb_civil date = rb_civil_from_days(days);
        assert_true(date.year == expected.tm_year + 1900 && date.month == expected.tm_mon + 1 &&
                    date.day == expected.tm_mday);
        assert_true(rb_civil_is_real(date) && rb_days_from_civil(date) == days);
    }
}

static void the_ends_of_time(void **state) {
    (void)state;
    char text[TEXT_BYTES];
    rb_type nanos = {.kind = RB_TIMESTAMP, .unit = RB_NANOS};
    int64_t value = INT64_MIN;
    int64_t read = 0;
    assert_true(rb_parse_value(&nanos, print(&nanos, &value, text), &read) && read == value);
    assert_string_equal(text, "1677-09-21 00:12:43.145224192");
    assert_false(rb_parse_value(&nanos, rb_bytes_of("1677-09-21 00:12:43.145224191"), &read));
    value = INT64_MAX;
    print(&RB_TYPE(RB_TIMESTAMP), &value, text);
    assert_string_equal(text, "294247-01-10 04:00:54.775807");
}

static void the_first_malformed_byte_is_found(void **state) {
    (void)state;
    const char *malformed[] = {"é\x80", "é\xC0\xAF", "é\xE4\xB8", "é\xED\xA0\x80",
                               "é\xF4\x90\x80\x80"};
    for (int i = 0; i < RB_COUNT(malformed); i++)
        assert_int_equal(rb_utf8_valid_prefix(rb_bytes_of(malformed[i])), strlen("é"));
    assert_int_equal(rb_utf8_valid_prefix(rb_bytes_of("aé北😀")), strlen("aé北😀"));
}

static rb_column read_at_level(rb_ctx *ctx, rb_simd level, const rb_reading *reading,
                               rb_cell *cells, int32_t count) {
    rb_column column;
    rb_faults faults = {.rows = count, .rejects = true};
    rb_cpu_override(level, 64);
    assert_int_equal(rb_cells_read(ctx, reading, cells, &faults, &column), RB_OK);
    return column;
}

static void vectors_read_the_same_numbers(void **state) {
    (void)state;
    enum { COUNT = 4000, LONGEST = 20 };
    static char texts[COUNT][LONGEST + RB_CELL_SLACK];
    static rb_cell cells[COUNT];
    uint64_t dice = 1;
    for (int row = 0; row < COUNT; row++) {
        for (size_t at = 0; at < sizeof texts[row]; at++) {
            dice = dice * 6364136223846793005U + 1;
            texts[row][at] = (at ? "00012345678901234567899999..,/:"
                                 : "--00123456789.-0012345678912345")[(dice >> 33) % 31];
        }
        cells[row] = cell_of((rb_bytes){texts[row], (size_t)row % LONGEST});
    }
    rb_env env;
    rb_error error;
    rb_ctx ctx;
    assert_int_equal(rb_env_begin(&env, 1, 1 << 30, &error, &ctx), RB_OK);
    const char *types[] = {"int64", "uint32", "decimal(38,18)", "decimal(9,3)", "decimal(2,2)"};
    for (int choice = 0; choice < RB_COUNT(types) * 2; choice++) {
        rb_type type;
        assert_int_equal(rb_type_parse(&ctx, types[choice / 2], &type), RB_OK);
        rb_column_rules rules = {"v", &type, .decimal_mark = choice % 2 ? ',' : '.'};
        rb_reading reading = rb_reading_choose(&rules, &(rb_evidence){0});
        rb_column scalar = read_at_level(&ctx, RB_SIMD_SCALAR, &reading, cells, COUNT);
        rb_column vector = read_at_level(&ctx, RB_SIMD_AVX2, &reading, cells, COUNT);
        assert_true(rb_bits_count(scalar.validity, COUNT) > 10);
        assert_memory_equal(scalar.validity, vector.validity, COUNT / 8);
        assert_memory_equal(scalar.values, vector.values, (size_t)scalar.width * COUNT);
    }
    rb_env_end(&env);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_of_every_length),
        cmocka_unit_test(no_other_byte_passes_for_a_digit),
        cmocka_unit_test(decimals_at_every_scale),
        cmocka_unit_test(the_quick_test_of_floats_agrees_with_printing),
        cmocka_unit_test(vectors_read_the_same_numbers),
        cmocka_unit_test(days_agree_with_gmtime),
        cmocka_unit_test(the_ends_of_time),
        cmocka_unit_test(the_first_malformed_byte_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
