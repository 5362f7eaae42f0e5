package main

// #include <pthread.h>
// void callback(int depth);
// static volatile int calls;
// void calls_back(int depth) { callback(depth); calls++; }
// static void *run(void *unused) { for (int i = 0; i < 50; i++) calls_back(0); return unused; }
// void on_own_thread(void) { pthread_t thread; pthread_create(&thread, 0, run, 0); pthread_join(thread, 0); }
import "C"
