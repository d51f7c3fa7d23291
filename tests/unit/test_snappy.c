/* The elements that the usual compressors never write, and those that lie. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "io/columnar/snappy.h"

#define EXPANDS(packed, plain, size) rb_snappy_expand(packed, sizeof(packed) - 1, plain, size)

static void long_forms_are_read(void **state) {
    (void)state;
    char plain[16];
    /* Literals whose sizes take four and three bytes, and a copy whose distance takes four. */
    assert_true(EXPANDS("\x0b\xfc\x01\0\0\0xy\xf8\0\0\0z\x1f\x03\0\0\0", plain, 11));
    assert_memory_equal(plain, "xyzxyzxyzxy", 11);
}

static void lies_are_refused(void **state) {
    (void)state;
    char plain[16];
    size_t size;
    assert_true(EXPANDS("\x05\0x\x01\x01", plain, 5));
    assert_false(EXPANDS("\x05\0x\x01\x00", plain, 5));           /* no distance */
    assert_false(EXPANDS("\x05\0x\x01\x02", plain, 5));           /* before the start */
    assert_false(EXPANDS("\x05\0x\x05\x01", plain, 5));           /* past the end */
    assert_false(EXPANDS("\x06\0x\x01\x01", plain, 6));           /* short of it */
    assert_false(EXPANDS("\x05\0x\x01", plain, 5));               /* half an element */
    assert_false(EXPANDS("\x05\x10xyz", plain, 5));               /* half a literal */
    assert_false(EXPANDS("\x05\xfc\xff\xff\xff\xffx", plain, 5)); /* a literal of 4 GiB */
    assert_false(rb_snappy_size("\xff\xff\xff\x7f\0x", 6, &size));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(long_forms_are_read),
                                       cmocka_unit_test(lies_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
