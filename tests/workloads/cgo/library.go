package main

// #include <pthread.h>
// #include <stdlib.h>
// void callback(int depth);
// void moves(void);
// static __thread volatile int compared[20];
// static int compare(const void *a, const void *b) { compared[0]++; return *(const int *)a - *(const int *)b; }
// void sorts(void) { int all[1000]; for (int i = 0; i < 1000; i++) all[i] = rand(); qsort(all, 1000, 4, compare); }
// void calls_move(void) { moves(); compared[1]++; }
// static volatile int calls;
// void calls_back(int depth) { callback(depth); calls++; }
// static void *run(void *unused) { for (int i = 0; i < 50; i++) calls_back(0); return unused; }
// void on_own_thread(void) { pthread_t thread; pthread_create(&thread, 0, run, 0); pthread_join(thread, 0); }
import "C"
