// Shares a fixed amount of work among workers, which its first argument says how to order.
#define _GNU_SOURCE
#include <immintrin.h>
#include <pthread.h>
#include <sealsim_roi.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITEMS = 120, STEPS = 2500, MOST_WORKERS = 80 };

static struct {
  pthread_mutex_t mutex;
  pthread_barrier_t barrier;
  _Alignas(64) atomic_int spin;
  _Alignas(64) atomic_int turn;
  _Alignas(64) sem_t semaphores[MOST_WORKERS];
  _Alignas(64) long total;
  _Alignas(64) volatile int neighbours[MOST_WORKERS];
} *shared;
static const char *way;
static int workers;
static int pipes[MOST_WORKERS][2];

static int is(const char *name) { return !strcmp(way, name); }

// Two instructions a step, and no memory.
static void compute(void) {
  long left = STEPS;
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(left));
}

static void persist_total(void) {
  shared->total++;
  _mm_clwb(&shared->total);
  _mm_sfence();
}

// Only one of these can compute at a time.
static void in_turn(int worker, int item) {
  char token = 0;
  if (is("held")) pthread_mutex_lock(&shared->mutex);
  while (is("flag") && shared->turn != item) _mm_pause();
  if (is("pipe") && item && read(pipes[worker][0], &token, 1) != 1) abort();
  if (is("semaphore") && item) sem_wait(&shared->semaphores[2 * worker]);
  compute();
  persist_total();
  if (is("semaphore")) sem_post(&shared->semaphores[2 * ((worker + 1) % workers)]);
  if (is("held")) pthread_mutex_unlock(&shared->mutex);
  if (is("flag")) atomic_store_explicit(&shared->turn, item + 1, memory_order_release);
  if (is("pipe") && write(pipes[(worker + 1) % workers][1], &token, 1) != 1) abort();
}

static void side_by_side(int worker) {
  compute();
  if (is("barrier")) pthread_barrier_wait(&shared->barrier);
  for (int n = 0; is("neighbours") && n < 20; n++) shared->neighbours[worker]++;
  if (is("spin")) {
    while (atomic_exchange(&shared->spin, 1)) _mm_pause();
    persist_total();
    atomic_store_explicit(&shared->spin, 0, memory_order_release);
  } else {
    pthread_mutex_lock(&shared->mutex);
    persist_total();
    pthread_mutex_unlock(&shared->mutex);
  }
}

static void *work(void *number) {
  int worker = (long)number;
  int takes_turns = is("held") || is("flag") || is("pipe") || is("semaphore");
  if (is("crowd") || is("killed")) pause();
  for (int item = worker; item < ITEMS; item += workers) {
    takes_turns ? in_turn(worker, item) : side_by_side(worker);
  }
  return NULL;
}

static void run_threads(void) {
  pthread_t threads[MOST_WORKERS];
  for (long n = 0; n < workers; n++) {
    pthread_create(&threads[n], NULL, work, (void *)n);
    if (is("relay")) pthread_join(threads[n], NULL);
  }
  for (int n = 0; n < workers && !is("relay"); n++) pthread_join(threads[n], NULL);
}

static void run_processes(void) {
  for (long n = 0; n < workers; n++) {
    pid_t child = fork();
    if (!child) _exit(work((void *)n) != NULL);
    if (is("killed")) kill(child, SIGKILL);
  }
  while (wait(NULL) > 0) continue;
}

static void share_memory(void) {
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t mutex;
  pthread_mutexattr_init(&mutex);
  pthread_mutexattr_setpshared(&mutex, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(&shared->mutex, &mutex);
  for (int n = 0; n < MOST_WORKERS; n++) sem_init(&shared->semaphores[n], 1, 0);
  pthread_barrierattr_t barrier;
  pthread_barrierattr_init(&barrier);
  pthread_barrierattr_setpshared(&barrier, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->barrier, &barrier, workers);
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  way = argv[1];
  workers = atoi(argv[2]);
  share_memory();
  for (int n = 0; n < workers; n++) {
    if (pipe(pipes[n])) return 2;
  }
  SEALSIM_ROI_BEGIN();
  strcmp(argv[3], "processes") ? run_threads() : run_processes();
  SEALSIM_ROI_END();
  return shared->total != ITEMS;
}
