// SPDX-License-Identifier: GPL-2.0-only
/* The uploader's settings, keys, sent list and schedule. */
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "config/config.h"
#include "config/login_file.h"
#include "unit.h"
#include "upload/s3_reply.h"
#include "upload/schedule.h"

static struct error err;
static struct login keys;

static int parse_config(struct destination_config *upload, const char *settings)
{
	CLEANUP(config__free) struct config *config = NULL;
	autobuf struct buf text = { 0 };

	buf__printf(&text, "[Upload]\n%s", settings);
	if (config__parse(&config, (char *)text.data, text.size, &err))
		return -err.code;
	*upload = config->companions.destinations[DESTINATION_S3];
	return 0;
}

static uint64_t destination(const char *settings)
{
	struct destination_config config;

	assert_int_equal(parse_config(&config, settings), 0);
	return config.id;
}

static void one_place_is_one_destination_however_it_is_written(void **state)
{
	uint64_t plain = destination("endpoint=https://s3.invalid\nbucket=b\nprefix=p/q");

	(void)state;
	assert_true(plain == destination("Endpoint = 'HTTPS://S3.Invalid:443/'\r\n"
					 "bucket = s3://b/\r\nprefix = /p//q/\r\nhost = h\r\n"));
	assert_true(plain == destination("endpoint=s3.invalid\nbucket=b\nprefix=p/q"));
	assert_true(plain != destination("endpoint=s3.invalid:9000\nbucket=b\nprefix=p/q"));
	assert_true(plain != destination("endpoint=s3.invalid\nbucket=bp\nprefix=q"));
	assert_true(plain != destination("endpoint=http://[::1]:9000\nbucket=b\nprefix=p/q"));
}

static void bad_settings_are_refused(void **state)
{
	static const char *const bad[] = {
		"endpoint=",	  "endpoint=ftp://a", "endpoint=a/b",	 "endpoint=a:0",
		"endpoint=a:1e3", "endpoint=a:65536", "endpoint=[::1",	 "endpoint=a?b",
		"bucket=b/p",	  "bucket=..",	      "prefix=a/../b",	 "prefix=\033",
		"region=a:b",	  "host=.debug",      "keys-file=keys",	 "addressing=dns",
		"part-size=4M",	  "part-size=6G",     "max-backoff=1ms", "verify=no",
	};
	struct destination_config config;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_true(parse_config(&config, bad[i]) < 0);
		assert_memory_equal(err.cause, "config:2: ", strlen("config:2: "));
	}
}

static int parse_keys(const char *text, const char *profile)
{
	return login__parse_aws(&keys, "keys", text, strlen(text), profile, &err);
}

#define TWO_PROFILES                                              \
	"[other]\naws_access_key_id=X\naws_secret_access_key=Y\n" \
	"[profile mine]\naws_access_key_id=ID\naws_secret_access_key=a/b+c=\n"

static void keys_are_read_as_people_save_them(void **state)
{
	static const char *const forms[] = {
		"aws_access_key_id=ID\naws_secret_access_key=a/b+c=",
		"\xef\xbb\xbf# mine\r\n\r\n[Default]\r\n  AWS_ACCESS_KEY_ID = \"ID\" \r\n"
		"aws_secret_access_key\t= 'a/b+c=' ; new\r\nregion = x\r\n",
		"export AWS_ACCESS_KEY_ID=ID\nexport  AWS_SECRET_ACCESS_KEY=\"a/b+c=\"\n",
		"[remote]\ntype = s3\naccess_key_id = ID\nsecret_access_key = a/b+c=\n",
		"\xef\xbb\xbf"
		"Access key ID,Secret access key\r\nID,a/b+c=\r\n",
		"[default]\naws_access_key_id=ID\naws_secret_access_key=a/b+c=\n"
		"[other]\naws_access_key_id=X\naws_secret_access_key=Y\naws_session_token=Z\n",
	};

	(void)state;
	for (size_t i = 0; i <= ARRAY_SIZE(forms); i++) {
		assert_int_equal(i < ARRAY_SIZE(forms) ? parse_keys(forms[i], "") :
							 parse_keys(TWO_PROFILES, "mine"),
				 0);
		assert_string_equal(keys.user, "ID");
		assert_string_equal(keys.password, "a/b+c=");
		assert_string_equal(keys.token, "");
	}
	assert_int_equal(parse_keys(TWO_PROFILES, ""), -ENOTUNIQ);
	assert_int_equal(parse_keys(TWO_PROFILES, "third"), -ENOKEY);
}

static void no_error_repeats_a_keys_file(void **state)
{
	static const char *const bad[] = {
		"",
		"hunter2",
		"hunter2:hunter2",
		"[hunter2",
		"aws_access_key_id=hunter2",
		"aws_access_key_id=a\naws_secret_access_key=hunter2 x",
		"Access key ID,Secret access key\nhunter2",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_true(parse_keys(bad[i], "") < 0);
		assert_null(strstr(err.cause, "hunter2"));
		assert_non_null(strstr(err.cure, "aws_secret_access_key = SECRET"));
	}
}

static void a_wrong_region_names_the_right_one(void **state)
{
	static struct http_client reply = {
		.status = 400,
		.body = "<Error><Code>AuthorizationHeaderMalformed</Code>"
			"<Region>eu-west-1</Region></Error>"
	};

	(void)state;
	assert_int_equal(s3_reply__check(&reply, "o", &err), -ECOMM);
	assert_non_null(strstr(err.cause, "it expects eu-west-1"));
}

static void a_reply_is_read_as_xml(void **state)
{
	static struct http_client reply = {
		.body = " \n<?xml version='1.0'?><Result xmlns='x'><!-- <Id>no</Id> -->"
			"<Id>&#97;&amp;<![CDATA[<b>]]></Id><Id>second</Id><Cut>sho"
	};
	char text[6];

	(void)state;
	assert_true(s3_reply__element(&reply, "Id", text, sizeof(text)));
	assert_string_equal(text, "a&<b>");
	assert_true(s3_reply__element(&reply, "Id", text, sizeof(text) - 1));
	assert_string_equal(text, "");
	assert_true(s3_reply__element(&reply, "Cut", text, sizeof(text)));
	assert_string_equal(text, "");
	assert_false(s3_reply__has(&reply, "Res"));
}

static struct stored_file file_of(int64_t start, uint32_t sequence)
{
	return (struct stored_file){ { start, sequence, false }, 1, start * SEC };
}

static void the_sent_list_holds_just_what_was_added_in_any_order(void **state)
{
	enum {
		COUNT = 200
	};
	autosent struct sent sent = { 0 };
	struct stored_file files[COUNT];
	bool added[COUNT] = { 0 };
	uint64_t seed = 1;

	(void)state;
	/* Three files a second, and the numbers start again half way. */
	for (int i = 0; i < COUNT; i++)
		files[i] = file_of(i / 3 + 2 * i / COUNT, i % (COUNT / 2) + 1);
	for (size_t left = COUNT; left;) {
		size_t next = random_below(&seed, COUNT);

		assert_int_equal(sent__add(&sent, &files[next], NULL, NULL), 0);
		left -= !TAKE(added[next], true);
		for (size_t i = 0; i < COUNT; i++)
			assert_int_equal(sent__has(&sent, &files[i]), added[i]);
	}
	assert_int_equal(sent.nr_runs, 2);
	assert_true(sent__prune(&sent, files + COUNT - 1, 1));
	assert_false(sent__has(&sent, &files[0]));
	assert_true(sent__has(&sent, &files[COUNT - 1]));
}

static void a_run_does_not_grow_across_a_number_that_was_used_again(void **state)
{
	struct stored_file old = file_of(10, 3), again = file_of(20, 3), next = file_of(30, 4);
	autosent struct sent sent = { 0 };

	(void)state;
	assert_int_equal(sent__add(&sent, &old, NULL, &again.name), 0);
	assert_int_equal(sent__add(&sent, &next, &again.name, NULL), 0);
	assert_false(sent__has(&sent, &again));
}

static void waits_double_up_to_the_limit_but_spare_a_new_file(void **state)
{
	struct upload_item bad = { .refused = true }, fresh = { 0 };
	struct schedule schedule = { .max_backoff = 60 * SEC };
	struct upload_queue binaries = { 0 }, queue = { .items = &bad };
	struct backlog backlog = { .binaries = &binaries };
	uint64_t now = SEC, wake;

	(void)state;
	bad.queue = fresh.queue = &queue;
	DL_APPEND(backlog.queues, &queue);
	for (uint64_t longest = SEC; bad.failures < 100; longest = MIN(2 * longest, 60 * SEC)) {
		assert_ptr_equal(schedule__next(&schedule, &backlog, now, &wake), &bad);
		schedule__failed(&schedule, &bad, now);
		assert_null(schedule__next(&schedule, &backlog, now, &wake));
		assert_in_range(wake - now, longest / 2, longest);
		now = wake;
	}
	schedule__failed(&schedule, &bad, now);
	bad.hh.next = &fresh;
	assert_ptr_equal(schedule__next(&schedule, &backlog, now, &wake), &fresh);
	schedule__failed(&schedule, &fresh, now);
	assert_null(schedule__next(&schedule, &backlog, now + 29 * SEC, &wake));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_place_is_one_destination_however_it_is_written),
		cmocka_unit_test(bad_settings_are_refused),
		cmocka_unit_test(keys_are_read_as_people_save_them),
		cmocka_unit_test(no_error_repeats_a_keys_file),
		cmocka_unit_test(a_wrong_region_names_the_right_one),
		cmocka_unit_test(a_reply_is_read_as_xml),
		cmocka_unit_test(the_sent_list_holds_just_what_was_added_in_any_order),
		cmocka_unit_test(a_run_does_not_grow_across_a_number_that_was_used_again),
		cmocka_unit_test(waits_double_up_to_the_limit_but_spare_a_new_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
