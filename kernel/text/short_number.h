/* A number of up to 16 characters in one vector, with no branch on its length. It takes no more
 * than rb_quick_integer and rb_quick_decimal, which are its scalar twins. */
#pragma once

#include "kernel/base/cpu.h"
#include "kernel/text/cells.h"

#if RB_HAS_AVX2
#include <immintrin.h>

typedef struct {
    int64_t digits; /* with the sign, and without the mark */
    uint32_t whole_count;
    uint32_t scale;
} rb_short_number;

/* `mark` is 0 for an integer. */
RB_TARGET_AVX2 RB_INLINE bool rb_short_number_read(rb_cell cell, char mark,
                                                   rb_short_number *number) {
    static const int8_t to_the_end[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
                                          -1, -1, -1, -1, -1, 0,  1,  2,  3,  4,  5,
                                          6,  7,  8,  9,  10, 11, 12, 13, 14, 15};
    bool negative = cell.data[0] == '-';
    const char *text = cell.data + negative;
    uint32_t count = cell.size - negative;
    if (count - 1 >= 16)
        return false;
    __m128i bytes = _mm_loadu_si128((const __m128i *)text);
    __m128i order = _mm_loadu_si128((const __m128i *)(to_the_end + count));
    uint32_t whole = count;
    number->scale = 0;
    if (mark) {
        uint32_t marks = (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(mark)));
        whole = _tzcnt_u32(marks | 1U << count);
        if (whole < count) {
            number->scale = count - whole - 1;
            if (whole == 0 || number->scale == 0)
                return false;
            order = _mm_add_epi8(order, _mm_cmpgt_epi8(_mm_set1_epi8((char)(whole + 1)), order));
        }
    }
    __m128i digits = _mm_shuffle_epi8(_mm_sub_epi8(bytes, _mm_set1_epi8('0')), order);
    if (_mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(INT8_MAX - 9))) |
        ((text[0] == '0') & (whole > 1)))
        return false;
    __m128i fours = _mm_madd_epi16(_mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10)),
                                   _mm_set1_epi32(1 << 16 | 100));
    uint64_t eights = (uint64_t)_mm_cvtsi128_si64(
        _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000)));
    int64_t size = (int64_t)((uint32_t)eights * 100000000ULL + (eights >> 32));
    number->digits = (size ^ -(int64_t)negative) + negative;
    number->whole_count = whole;
    return size >= negative;
}
#endif
