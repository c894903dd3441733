// SPDX-License-Identifier: GPL-2.0-or-later
#include "log.h"

#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_vki.h"
#include "shared.h"

enum { KIND_BITS = 4, GAP_BITS = 17, MAX_GAP = (1 << GAP_BITS) - 1, NOTE_BITS = 8 };
enum { BUFFERED = 1 << 16, LARGEST_WINDOW = 4096 };

struct Log {
  UInt stream;
  // Its `instructions` while another runs, and those at its last record.
  ULong instructions, logged;
  UInt buffered;
  ULong buffer[BUFFERED];
};

ULong instructions;

static const HChar *log_folder;
static Log *current;
static struct {
  ULong line;
  ULong bytes;
  ULong instruction;
} streaming;

// The file is open only for a moment, so the program can neither see nor close it.
static void write_buffer(void) {
  HChar path[VKI_PATH_MAX];
  VG_(snprintf)(path, sizeof path, "%s/%u", log_folder, current->stream);
  Int bytes = current->buffered * sizeof(ULong);
  current->buffered = 0;
  Int file = shared_open(path, VKI_O_WRONLY | VKI_O_APPEND);
  if (VG_(write)(file, current->buffer, bytes) != bytes) shared_fail(path);
  VG_(close)(file);
}

static void append_word(ULong word) {
  current->buffer[current->buffered++] = word;
  if (current->buffered == BUFFERED) write_buffer();
}

static void append(Record kind, ULong line, ULong instruction) {
  // An instruction that faults leaves its block before that is counted.
  ULong gap = VG_MAX(instruction, current->logged) - current->logged;
  current->logged += gap;
  for (; gap > MAX_GAP; gap -= MAX_GAP) append_word(MAX_GAP << KIND_BITS | RECORD_COMPUTE);
  append_word((line << GAP_BITS | gap) << KIND_BITS | kind);
}

static void append_note(Note note, ULong instruction, const ULong *words, UInt count) {
  append(RECORD_NOTE, count << NOTE_BITS | note, instruction);
  for (UInt n = 0; n < count; n++) append_word(words[n]);
}

static void end_streaming(void) {
  if (!streaming.bytes) return;
  Bool is_whole = streaming.bytes == ~0ULL;
  Record kind = is_whole ? RECORD_STREAM_LINE : RECORD_STREAM_BYTES;
  append(kind, streaming.line, streaming.instruction);
  if (!is_whole) append_word(streaming.bytes);
  streaming.bytes = 0;
}

void log_start(const HChar *folder) { log_folder = folder; }

Log *log_open(UInt stream, ULong position) {
  Log *log = VG_(malloc)("pmtrace.log", sizeof *log);
  log->stream = stream;
  log->instructions = log->logged = position;
  log->buffered = 0;
  return log;
}

void log_switch(Log *log) {
  if (current) {
    end_streaming();
    current->instructions = instructions;
  }
  current = log;
  if (log) instructions = log->instructions;
}

void log_write_out(Note last) {
  instructions = VG_MAX(instructions, current->logged);
  log_note(last, 0, NULL, 0);
  write_buffer();
}

void log_free(Log *log) {
  if (log == current) log_switch(NULL);
  VG_(free)(log);
}

void log_record(Record kind, ULong line, ULong ahead) {
  end_streaming();
  append(kind, line, instructions + ahead);
}

void log_dependence(ULong distance) {
  if (!distance || distance >= LARGEST_WINDOW) return;
  end_streaming();
  append_word(distance << KIND_BITS | RECORD_DEPENDENCE);
}

Bool log_stream(ULong line, ULong bytes, ULong ahead) {
  if (line != streaming.line) end_streaming();
  Bool is_first = !streaming.bytes;
  streaming.line = line;
  streaming.bytes |= bytes;
  streaming.instruction = instructions + ahead;
  return is_first;
}

void log_note(Note note, ULong ahead, const ULong *words, UInt count) {
  end_streaming();
  append_note(note, instructions + ahead, words, count);
}

void log_aside(Note note, const ULong *words, UInt count) { append_note(note, 0, words, count); }

void log_refusal(Note why) {
  log_write_out(why);
  VG_(exit)(1);
}
