#include "kernel/relational/sort/radix.h"

#include <stdlib.h>

#include "kernel/relational/compare.h"

/* Past MAX_DEPTH words, comparing whole keys bounds the stack whatever the text is like. */
enum { FEW_ENTRIES = 24, MAX_DIGIT_BITS = 13, MAX_DEPTH = 24 };

static void insert_by_word(rb_sort_entry *entries, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        rb_sort_entry moved = entries[i];
        int64_t at = i;
        for (; at > 0 && entries[at - 1].word > moved.word; at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

/* Orders by the top bits of word - least, and returns how many bits are left. */
static int distribute(rb_sort_entry *entries, rb_sort_entry *spare, int64_t count, uint64_t least,
                      uint64_t span) {
    int digit_bits = RB_MIN(64 - __builtin_clzll((uint64_t)count), MAX_DIGIT_BITS);
    int shift = RB_MAX(64 - __builtin_clzll(span) - digit_bits, 0);
    size_t digits = (size_t)(span >> shift) + 1;
    int64_t next[(1 << MAX_DIGIT_BITS) + 1];
    memset(next, 0, (digits + 1) * sizeof *next);
    for (int64_t i = 0; i < count; i++)
        next[((entries[i].word - least) >> shift) + 1]++;
    for (size_t digit = 1; digit < digits; digit++)
        next[digit] += next[digit - 1];
    for (int64_t i = 0; i < count; i++)
        spare[next[(entries[i].word - least) >> shift]++] = entries[i];
    memcpy(entries, spare, (size_t)count * sizeof *entries);
    return shift;
}

void rb_sort_words(rb_sort_entry *entries, rb_sort_entry *spare, int64_t count) {
    if (count <= FEW_ENTRIES) {
        insert_by_word(entries, count);
        return;
    }
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    bool ascending = true;
    for (int64_t i = 0; i < count; i++) {
        ascending &= entries[i].word >= greatest;
        least = RB_MIN(least, entries[i].word);
        greatest = RB_MAX(greatest, entries[i].word);
    }
    if (ascending)
        return;
    int shift = distribute(entries, spare, count, least, greatest - least);
    if (shift == 0)
        return;
    /* Small buckets are left to one insertion sort over everything. */
    for (int64_t first = 0; first + FEW_ENTRIES < count; first++) {
        uint64_t digit = (entries[first].word - least) >> shift;
        int64_t end = first + FEW_ENTRIES;
        if ((entries[end].word - least) >> shift != digit)
            continue;
        while (end < count && (entries[end].word - least) >> shift == digit)
            end++;
        rb_sort_words(entries + first, spare, end - first);
        first = end - 1;
    }
    insert_by_word(entries, count);
}

static int compare_keys(const rb_sort_key *key, const rb_sort_entry *a, const rb_sort_entry *b) {
    return rb_compare_rows(key->table, key->columns, key->column_count, a->row, b->row);
}

static int compare_entries(const void *left, const void *right, void *key) {
    const rb_sort_entry *a = left;
    const rb_sort_entry *b = right;
    int order = compare_keys(key, a, b);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

static void sort_by_comparing(const rb_sort_key *key, rb_sort_entry *entries, int64_t count) {
    qsort_r(entries, (size_t)count, sizeof *entries, compare_entries, (void *)key);
    for (int64_t i = 0; i < count; i++)
        entries[i].word = i == 0 || compare_keys(key, &entries[i - 1], &entries[i]) != 0;
}

static void sort_from(const rb_sort_key *key, rb_word_cursor cursor, rb_sort_entry *entries,
                      rb_sort_entry *spare, int64_t count, int depth) {
    rb_sort_words(entries, spare, count);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        uint64_t word = entries[first].word;
        for (; end < count && entries[end].word == word; end++)
            entries[end].word = end == first;
        rb_word_cursor next = cursor;
        if (end - first == 1 || !rb_next_word(key, word, &next))
            continue;
        rb_sort_entry *ties = entries + first;
        if (depth == MAX_DEPTH) {
            sort_by_comparing(key, ties, end - first);
            continue;
        }
        next.text_offset += rb_shared_text(key, next, ties->row, ties + 1, end - first - 1);
        rb_fill_words(key, next, ties, end - first);
        sort_from(key, next, ties, spare, end - first, depth + 1);
    }
}

void rb_sort_entries(const rb_sort_key *key, rb_word_cursor cursor, rb_sort_entry *entries,
                     rb_sort_entry *spare, int64_t count) {
    sort_from(key, cursor, entries, spare, count, 0);
}
