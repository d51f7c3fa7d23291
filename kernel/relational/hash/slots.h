/* The one hash table: a slot for each key, which all threads fill and probe without locks.
 *
 * A slot holds a small number, its payload, which is a row id or leads to one. Keys stay in their
 * table. There are three forms:
 *
 *   direct  numbered keys that lie close together: slot = number, and no tag is needed
 *   exact   other numbered keys: buckets of eight 64-bit slots, each tagged with its whole number
 *   hashed  the same buckets, tagged with bits of the hash; a match is checked against the key */
#pragma once

#include "kernel/relational/hash/key_copies.h"

/* A list may use the bits above a row id for itself. */
enum { RB_BUCKET_SLOTS = 8, RB_LISTED_ROW_BITS = 38 };
#define RB_LISTED_ROW_MASK ((INT64_C(1) << RB_LISTED_ROW_BITS) - 1)

typedef enum { RB_SLOTS_DIRECT, RB_SLOTS_EXACT, RB_SLOTS_HASHED } rb_slot_form;

/* A slot is 0 if empty. Otherwise it has, from the top: a tag, a hint that its owner may ask room
 * for, a seen bit, and the payload + 1. All but the tag are its entry. */
typedef struct {
    const rb_table *table;
    int key_count;
    rb_null_rule nulls;
    rb_key_numbering numbering;
    rb_slot_form form;
    uint64_t seen_bit;
    int hint_bits;
    uint64_t tag_unit;    /* the lowest bit of the tag */
    int64_t count;        /* the slot after these is always empty, and stands for none */
    uint32_t *narrow;     /* direct, without hints */
    uint64_t *wide;       /* otherwise */
    rb_key_copies copies; /* hashed, if its owner plans them */
    /* If set, a payload is a position in a list, which has the row at this stride. */
    const rb_row *listed_rows;
    size_t list_stride;
    atomic_bool full;
} rb_slots;

/* Chooses the form, with as many of `hint_bits` as it can spare. */
RB_CHECKED rb_status rb_slots_plan(rb_ctx *ctx, const rb_table *table, int key_count,
                                   rb_null_rule nulls, int hint_bits, rb_slots *slots);
/* Sets `count` for that many keys, and returns the bytes that rb_slots_allocate then takes. */
int64_t rb_slots_size(rb_slots *slots, int64_t keys);
RB_CHECKED rb_status rb_slots_allocate(rb_ctx *ctx, rb_slots *slots);

/* For each row of a block: its key's slot, and the payload there or RB_NO_ROW. */
typedef struct {
    int64_t slots[RB_BLOCK_ROWS];
    rb_row payloads[RB_BLOCK_ROWS];
} rb_slot_hits;

void rb_slots_find(const rb_slots *slots, const rb_key_block *block, rb_slot_hits *hits);
/* The same, and sets the seen bits of the slots that it finds. */
void rb_slots_visit(const rb_slots *slots, const rb_key_block *block, rb_slot_hits *hits);
/* For a block of the table's own rows, of which one thread has each batch. A new key gets a slot
 * with its row's entry, and a hit of RB_NO_ROW. If no slot is left, `full` is set. */
void rb_slots_insert(rb_slots *slots, const rb_key_block *block, const uint64_t *entries,
                     rb_slot_hits *hits);

RB_INLINE uint64_t rb_slot_load(const rb_slots *slots, int64_t slot) {
    return slots->narrow ? __atomic_load_n(&slots->narrow[slot], __ATOMIC_RELAXED)
                         : __atomic_load_n(&slots->wide[slot], __ATOMIC_RELAXED);
}

RB_INLINE void rb_slot_store(const rb_slots *slots, int64_t slot, uint64_t value) {
    if (slots->narrow)
        __atomic_store_n(&slots->narrow[slot], (uint32_t)value, __ATOMIC_RELAXED);
    else
        __atomic_store_n(&slots->wide[slot], value, __ATOMIC_RELAXED);
}

/* Stores `value` if the slot still holds `held`. */
RB_INLINE bool rb_slot_swap(const rb_slots *slots, int64_t slot, uint64_t held, uint64_t value) {
    if (slots->narrow)
        return __sync_bool_compare_and_swap(&slots->narrow[slot], (uint32_t)held, (uint32_t)value);
    return __sync_bool_compare_and_swap(&slots->wide[slot], held, value);
}

RB_INLINE rb_row rb_slot_payload(const rb_slots *slots, uint64_t value) {
    return (rb_row)(value & (slots->seen_bit - 1)) - 1;
}

RB_INLINE uint64_t rb_slot_with(const rb_slots *slots, uint64_t value, rb_row payload) {
    return (value & -slots->seen_bit) | (uint64_t)(payload + 1);
}
