// SPDX-License-Identifier: GPL-2.0-or-later
#include "order.h"

#include "threads.h"

// An entry of `writers` has these below its line's key.
enum { WAS_PASSED = STREAMS, WRITER_BITS = STREAM_BITS + 1 };

static UInt slot_of(ULong key, UInt slots) { return (key * 0x9E3779B97F4A7C15 >> 32) % slots; }

static Bool is_passed_around(ULong line, Use use) {
  volatile ULong *entry = &shared->writers[slot_of(line, REMEMBERED_LINES)];
  ULong held = *entry, tag = line << WRITER_BITS;
  if (held >> WRITER_BITS != tag >> WRITER_BITS) {
    if (use & WRITES) *entry = tag | running->number;
    return False;
  }
  if (held % STREAMS != running->number && !(held & WAS_PASSED)) *entry = held |= WAS_PASSED;
  return (held & WAS_PASSED) != 0;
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

// The words of locks have entries of their own, which a stream of plain stores cannot take. A read
// of a word that has no entry waits for what has been lost of its page, which is seldom recent.
Bool order_access(const Page *page, Addr address, Use use, ULong ahead) {
  ULong key = page->key << PAGE_SHIFT | address % PAGE_BYTES;
  volatile Write *plain = shared->writes[slot_of(key, REMEMBERED_WRITES)], *atomic = plain + 1;
  volatile Write *last = atomic->key == key ? atomic : plain;
  volatile Write *read = last->key == key ? last : lost_write(key);
  Bool waits = use & READS && share_page(read->key, key) && threads_await(read->moment, ahead);
  if (use & WRITES) {
    if (use == ATOMIC && plain->key == key) plain->key = 0;
    replace(use == ATOMIC ? atomic : last, (Write){key, threads_publish(ahead)});
  }
  return is_passed_around(key >> LINE_SHIFT, use) || waits;
}

void order_send(void) { running->stream->sent = threads_publish(0); }

// The kernel does not say whom it heard from.
void order_receive(void) {
  instructions++;
  for (UInt n = 0; n < shared->streams_used; n++) threads_await(shared->streams[n].sent, 0);
}
