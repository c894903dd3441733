// SPDX-License-Identifier: GPL-2.0-or-later
#include "pages.h"

#include "log.h"
#include "pub_tool_aspacemgr.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_oset.h"
#include "pub_tool_rangemap.h"
#include "pub_tool_vki.h"
#include "shared.h"

enum { TRANSLATIONS = 1024 };

// Ordered sets, whose elements start with a Place.
static OSet *pages;
static OSet *dirty_places;
static OSet *shared_files;
// For each mapping of shared memory with no file, a Place whose index is its first virtual page.
static RangeMap *shared_memory;
static Int process;

static struct {
  Addr virtual_page;
  Page *page;
} translations[TRANSLATIONS];

static Word order(ULong left, ULong right) { return (left > right) - (left < right); }

static Word compare_files(File left, File right) {
  return left.device != right.device ? order(left.device, right.device)
                                     : order(left.inode, right.inode);
}

static Word compare_places(const void *key, const void *element) {
  const Place *left = key;
  const Place *right = element;
  Word files = compare_files(left->file, right->file);
  return files ? files : order(left->index, right->index);
}

static OSet *new_set(void) {
  return VG_(OSetGen_Create)(0, compare_places, VG_(malloc), "pmtrace.pages", VG_(free));
}

// The rest of the new element is zero.
static void *insert(OSet *set, Place place, SizeT size) {
  Place *element = VG_(OSetGen_AllocNode)(set, size);
  *element = place;
  VG_(OSetGen_Insert)(set, element);
  return element;
}

static Bool pages_are_shared(File file) {
  return VG_(OSetGen_Contains)(shared_files, &(Place){.file = file});
}

static const Place *shared_memory_at(Addr address) {
  UWord first, last, found;
  VG_(lookupRangeMap)(&first, &last, &found, shared_memory, address);
  return (const Place *)found;
}

// Processes number a shared page apart, so the log says which page a number stands for.
static void give_number(Page *page, Bool is_shared) {
  ULong number = shared_next_number();
  page->first_line = number * LINES_PER_PAGE;
  page->key = number;
  page->owner = is_shared ? 0 : process;
  if (!is_shared) return;
  Place place = page->place;
  page->key = (place.file.device * 0xD6E8FEB86659FD93 + place.file.inode) * 0xFF51AFD7ED558CCD;
  page->key += place.index;
  log_aside(NOTE_PAGE, (ULong[]){number, place.file.device, place.file.inode, place.index}, 4);
}

void pages_start(void) {
  pages = new_set();
  dirty_places = new_set();
  shared_files = new_set();
  shared_memory = VG_(newRangeMap)(VG_(malloc), "pmtrace.pages", VG_(free), 0);
  process = VG_(getpid)();
}

// The child shares its parent's lines until it stores to a page, but never sees the parent's
// stores.
void pages_after_fork(void) {
  process = VG_(getpid)();
  VG_(OSetGen_ResetIter)(pages);
  for (Page *page; (page = VG_(OSetGen_Next)(pages));) {
    if (page->owner) page->key = shared_next_number();
  }
}

void pages_unmap(Addr start, SizeT size) {
  if (size) VG_(bindRangeMap)(shared_memory, start, start + size - 1, 0);
  VG_(memset)(translations, 0, sizeof translations);
}

void pages_map_shared(Addr start, SizeT size, File name) {
  Place *first = VG_(malloc)("pmtrace.pages", sizeof *first);
  *first = (Place){name, start >> PAGE_SHIFT};
  VG_(bindRangeMap)(shared_memory, start, start + size - 1, (UWord)first);
}

Bool pages_map(Addr address) { return VG_(am_is_valid_for_client)(address, 1, VKI_PROT_READ); }

Place place_of(Addr address) {
  const Place *first = shared_memory_at(address);
  if (first) return (Place){first->file, (address >> PAGE_SHIFT) - first->index};
  const NSegment *segment = VG_(am_find_nsegment)(address);
  // Two mappings of /dev/zero share nothing.
  if (!segment || segment->kind != SkFileC || !VKI_S_ISREG(segment->mode)) {
    return (Place){.index = address >> PAGE_SHIFT};
  }
  return (Place){{segment->dev, segment->ino},
                 (address - segment->start + segment->offset) >> PAGE_SHIFT};
}

Page *page_in(Place place, Bool is_shared) {
  Page *page = VG_(OSetGen_Lookup)(pages, &place);
  if (page) return page;
  page = insert(pages, place, sizeof *page);
  give_number(page, is_shared);
  return page;
}

static Page *translate(Addr address) {
  Place place = place_of(address);
  if (!place.file.inode) return page_in(place, False);
  Bool is_shared = shared_memory_at(address) || pages_are_shared(place.file);
  is_shared = is_shared || !VG_(am_find_nsegment)(address)->hasW;
  Page *page = page_in(place, is_shared);
  if (!is_shared && !page->owner) give_number(page, False);
  return page;
}

Page *page_at(Addr address, Bool stores) {
  Addr virtual_page = address >> PAGE_SHIFT;
  UInt slot = virtual_page % TRANSLATIONS;
  if (!translations[slot].page || translations[slot].virtual_page != virtual_page) {
    translations[slot].virtual_page = virtual_page;
    translations[slot].page = translate(address);
  }
  Page *page = translations[slot].page;
  if (stores && page->owner && page->owner != process) give_number(page, False);
  return page;
}

void page_mark_dirty(Page *page) {
  if (!page->dirty) insert(dirty_places, page->place, sizeof(Place));
  page->dirty = True;
}

Page *pages_take_dirty(Place from, ULong end) {
  VG_(OSetGen_ResetIterAt)(dirty_places, &from);
  Place *next = VG_(OSetGen_Next)(dirty_places);
  if (!next || compare_files(next->file, from.file) || next->index >= end) return NULL;
  Page *page = VG_(OSetGen_Lookup)(pages, next);
  page->dirty = False;
  VG_(OSetGen_FreeNode)(dirty_places, VG_(OSetGen_Remove)(dirty_places, next));
  return page;
}

void pages_share(File file) {
  if (!pages_are_shared(file)) insert(shared_files, (Place){.file = file}, sizeof(Place));
}

void pages_each_shared(void (*visit)(File file)) {
  VG_(OSetGen_ResetIter)(shared_files);
  for (Place *place; (place = VG_(OSetGen_Next)(shared_files));) visit(place->file);
}
