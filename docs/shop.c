// SPDX-License-Identifier: GPL-2.0-only
/*
 * The slow service of the tutorial. It answers made-up requests for ten minutes, and prints how
 * many it has answered in each second. SIGUSR1 starts a sale.
 */
#include <signal.h>
#include <stdio.h>
#include <time.h>

/* In a program this small, the compiler would otherwise merge everything into main(). */
#define SEPARATE __attribute__((noinline))

#define PRODUCTS 400
#define FEATURED 60

static volatile sig_atomic_t on_sale;
static volatile unsigned int page;
static unsigned int prices[PRODUCTS];

static void start_sale(int number)
{
	on_sale = number == SIGUSR1;
}

SEPARATE static unsigned int sort_prices(int count)
{
	unsigned int sorted[PRODUCTS] = { 0 };

	for (int i = 0; i < count; i++) {
		int at = i;

		for (; at > 0 && sorted[at - 1] > prices[i]; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = prices[i];
	}
	return sorted[0];
}

SEPARATE static void load_prices(void)
{
	for (int i = 0; i < PRODUCTS; i++)
		prices[i] = (page = page * 1103515245 + 12345) >> 16;
}

SEPARATE static void list_featured(void)
{
	page += sort_prices(FEATURED);
}

/* The mistake: it sorts every price on every request, only to find the lowest. */
SEPARATE static void find_best_offer(void)
{
	page += sort_prices(PRODUCTS);
}

SEPARATE static void render_page(void)
{
	for (int i = 0; i < 8000; i++)
		page = page * 31 + prices[i % PRODUCTS];
}

SEPARATE static int handle_request(void)
{
	load_prices();
	list_featured();
	if (on_sale)
		find_best_offer();
	render_page();
	return 1;
}

int main(void)
{
	signal(SIGUSR1, start_sale);
	for (int second = 0; second < 600; second++) {
		time_t began = time(NULL);
		int requests = 0;

		while (time(NULL) == began)
			requests += handle_request();
		printf("%d requests/s\n", requests);
		fflush(stdout);
	}
	return 0;
}
