// SPDX-License-Identifier: GPL-2.0-only
#include "system/host/cpu_id.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/cleanup.h"
#include "base/io.h"

/* The variant, and below it the revision. */
#define MIDR_VERSION 0xf0000fUL
#define MAKER_LENGTH 12

/* Moves past a number of at most 32 bits. */
static bool take_number(const char **text, int base, unsigned long *number)
{
	char *end;

	if (!isxdigit((unsigned char)**text))
		return false;
	*number = strtoul(*text, &end, base);
	if (end == *text || *number > UINT32_MAX)
		return false;
	*text = end;
	return true;
}

static bool is_blank(const char *text)
{
	return !text[strspn(text, " \t\r\n")];
}

static bool parse_midr(const char *text, unsigned long *midr)
{
	return take_number(&text, 16, midr) && is_blank(text);
}

bool cpu_id__parse(const char *text, char id[CPU_ID_MAX])
{
	static const char *const makers[] = { "GenuineIntel", "AuthenticAMD" };
	unsigned long midr, family, model, stepping;
	const char *maker = text += strspn(text, " \t");
	int length = strcspn(text, "-,");
	char joint = text[length];
	int base = joint == '-' ? 16 : 10;

	if (parse_midr(text, &midr)) {
		snprintf(id, CPU_ID_MAX, "0x%016lx", midr);
		return true;
	}
	if (!joint || length > MAKER_LENGTH)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(makers); i++)
		if (length == MAKER_LENGTH && !strncasecmp(text, makers[i], length))
			maker = makers[i];
	text += length + 1;
	if (!take_number(&text, 10, &family) || *text++ != joint ||
	    !take_number(&text, base, &model))
		return false;
	length = snprintf(id, CPU_ID_MAX, "%.*s-%lu-%lX", length, maker, family, model);
	if (is_blank(text))
		return true;
	if (*text++ != joint || !take_number(&text, base, &stepping))
		return false;
	snprintf(id + length, CPU_ID_MAX - length, "-%lX", stepping);
	return is_blank(text);
}

static void ask_cpu(char id[CPU_ID_MAX])
{
#ifdef __x86_64__
	unsigned int maker[3], version, unused[3], family, model;

	__cpuid(0, version, maker[0], maker[2], maker[1]);
	__cpuid(1, version, unused[0], unused[1], unused[2]);
	family = version >> 8 & 0xf;
	family += family == 0xf ? version >> 20 & 0xff : 0;
	model = (version >> 4 & 0xf) | (family >= 6 ? version >> 12 & 0xf0 : 0);
	snprintf(id, CPU_ID_MAX, "%.12s-%u-%X-%X", (char *)maker, family, model, version & 0xf);
#else
	snprintf(id, CPU_ID_MAX, "unknown");
#endif
}

void cpu_id__of_host(const char *root, int cpu, char id[CPU_ID_MAX])
{
	const char *given = getenv("PERF_CPUID");

	if (given && *given) {
		if (!cpu_id__parse(given, id))
			snprintf(id, CPU_ID_MAX, "unknown");
	} else if (io__read_line(id, CPU_ID_MAX,
				 "%s/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1",
				 root, cpu)) {
		ask_cpu(id);
	}
}

bool cpu_id__matches(const char *pattern, const char *id)
{
	unsigned long oldest, midr;
	char whole[256];
	regex_t regex;
	bool matches;

	if (parse_midr(pattern, &oldest))
		return parse_midr(id, &midr) && !((midr ^ oldest) & ~MIDR_VERSION) &&
		       midr >= oldest;
	snprintf(whole, sizeof(whole), "^(%.200s)(-[[:xdigit:]]+)?$", pattern);
	if (regcomp(&regex, whole, REG_EXTENDED | REG_NOSUB))
		return false;
	matches = !regexec(&regex, id, 0, NULL, 0);
	regfree(&regex);
	return matches;
}
