// SPDX-License-Identifier: GPL-2.0-only
/* Loads the libjvm of argv[1], works for a CPU time, and only then runs Split from argv[2]. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define JNI_1_8 0x10008
/* Their places in JNI's table of functions. */
enum {
	FIND_CLASS = 6,
	GET_STATIC_METHOD = 113,
	CALL_STATIC_VOID = 141,
	NEW_STRING = 167,
	NEW_ARRAY = 172,
};

typedef void *jni_function(void *env, ...);

int main(int argc, char **argv)
{
	void *library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL, *vm, *class, *words;
	int (*create)(void **, void *, void *) =
		library ? dlsym(library, "JNI_CreateJavaVM") : NULL;
	struct {
		char *text;
		void *extra;
	} option = { 0 };
	struct {
		int version, nr_options;
		void *options;
		char ignores_unknown;
	} arguments = { JNI_1_8, 1, &option, 0 };
	jni_function ***env, **jni;

	if (!create || asprintf(&option.text, "-Djava.class.path=%s", argv[2]) < 0)
		return 1;
	while (clock() < strtod(argv[3], NULL) * CLOCKS_PER_SEC)
		;
	if (create(&vm, &env, &arguments))
		return 1;
	jni = *env;
	class = jni[FIND_CLASS](env, "Split");
	words = jni[NEW_ARRAY](env, 2, jni[FIND_CLASS](env, "java/lang/String"),
			       jni[NEW_STRING](env, "1"));
	jni[CALL_STATIC_VOID](env, class,
			      jni[GET_STATIC_METHOD](env, class, "main", "([Ljava/lang/String;)V"),
			      words);
	return 0;
}
