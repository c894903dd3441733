// SPDX-License-Identifier: GPL-2.0-or-later
#include "order.h"

#include "threads.h"

// A Line's `writer` has these below its key.
enum { WAS_PASSED = STREAMS, WRITER_BITS = STREAM_BITS + 1 };

static UInt slot_of(ULong key, UInt slots) { return (key * 0x9E3779B97F4A7C15 >> 32) % slots; }

// Gives nothing for a read of a line to which no write is remembered.
static volatile Line *find_line(ULong key, Use use) {
  volatile Line *line = &shared->lines[slot_of(key, REMEMBERED_LINES)];
  ULong tag = key << WRITER_BITS;
  if (line->writer >> WRITER_BITS == tag >> WRITER_BITS) return line;
  if (!(use & WRITES)) return NULL;
  *line = (Line){tag | running->number, 0};
  return line;
}

static Bool is_passed_around(volatile Line *line) {
  ULong held = line->writer;
  if (held % STREAMS != running->number && !(held & WAS_PASSED)) line->writer = held |= WAS_PASSED;
  return (held & WAS_PASSED) != 0;
}

// The words of locks have entries of their own, which a stream of plain stores cannot take.
static volatile Write *plain_write(ULong key) {
  return shared->writes[slot_of(key, REMEMBERED_WRITES)];
}

static volatile Write *last_write(ULong key) {
  volatile Write *plain = plain_write(key), *atomic = plain + 1;
  return atomic->key == key ? atomic : plain;
}

static volatile Write *lost_write(ULong key) {
  return &shared->lost_writes[slot_of(key >> PAGE_SHIFT, REMEMBERED_PAGES)];
}

static Bool share_page(ULong key, ULong other) { return key >> PAGE_SHIFT == other >> PAGE_SHIFT; }

static void replace(volatile Write *entry, Write write) {
  if (entry->key && entry->key != write.key) {
    volatile Write *lost = lost_write(entry->key);
    Bool is_later = entry->moment.clock > lost->moment.clock;
    if (is_later || !share_page(lost->key, entry->key)) *lost = *entry;
  }
  *entry = write;
}

// A read of a word that has no entry waits for what has been lost of its page, which is seldom
// recent.
static Bool await_same_start(ULong key, ULong ahead) {
  volatile Write *write = last_write(key);
  if (write->key != key) write = lost_write(key);
  return share_page(write->key, key) && threads_await(write->moment, ahead);
}

// A wide read takes in narrow writes, and a narrow one may lie within a wide write.
static void await_other_starts(ULong starts, ULong key, ULong size, ULong ahead) {
  ULong offset = key % LINE_BYTES;
  ULong first = starts >> offset & 1 ? offset : 0;
  starts &= byte_mask(first, offset + size) & ~(1ULL << offset);
  for (; starts; starts &= starts - 1) {
    ULong start = key - offset + __builtin_ctzll(starts);
    volatile Write *write = last_write(start);
    if (write->key == start && start + write->size > key) threads_await(write->moment, ahead);
  }
}

// Another process may be writing to the rest of the line.
static void mark_start(volatile Line *line, ULong offset, ULong size) {
  ULong flips = (line->starts & byte_mask(offset, offset + size)) ^ 1ULL << offset;
  if (flips) __sync_fetch_and_xor(&line->starts, flips);
}

Bool order_access(const Page *page, Addr address, ULong size, Use use, ULong ahead) {
  ULong key = page->key << PAGE_SHIFT | address % PAGE_BYTES;
  volatile Line *line = find_line(key >> LINE_SHIFT, use);
  Bool is_passed = line && is_passed_around(line);
  Bool waits = use & READS && await_same_start(key, ahead);
  if (use & READS && is_passed) await_other_starts(line->starts, key, size, ahead);
  if (use & WRITES) {
    volatile Write *plain = plain_write(key);
    if (use == ATOMIC && plain->key == key) plain->key = 0;
    Write write = {key, threads_publish(ahead), size};
    replace(use == ATOMIC ? plain + 1 : last_write(key), write);
    mark_start(line, key % LINE_BYTES, size);
  }
  return is_passed || waits;
}

void order_send(void) { running->stream->sent = threads_publish(0); }

// The kernel does not say whom it heard from.
void order_receive(void) {
  instructions++;
  for (UInt n = 0; n < shared->streams_used; n++) threads_await(shared->streams[n].sent, 0);
}
