/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The control protocol. A client connects, sends one line of JSON and reads one back:
 *
 *   {"version": 1, "verb": "stop", "name": "web"}
 *   {"result": {...}}  or  {"error": {"errno": 2, "usage": false, "cause": "...", "cure": "..."}}
 */
#pragma once

#include <sys/un.h>

#include "base/json.h"

#define CONTROL_VERSION 1
#define CONTROL_DEFAULT_SOCKET "/run/perfrecd/control"
#define CONTROL_DEFAULT_STATE_DIR "/var/lib/perfrecd"
#define CONTROL_GROUP "perfrecd"
/* Names an inherited descriptor on which only status is answered. */
#define CONTROL_STATUS_FD_VARIABLE "PERFRECD_STATUS_FD"
#define CONTROL_REQUEST_MAX (256 << 10)

/* A request whose members have been checked. All of it belongs to json. */
struct control_request {
	json_t *json;
	const char *verb;
	const char *name; /* a valid session name, or NULL */
	json_t *options;  /* start: an array of strings, or NULL */
	json_t *command;  /* start: likewise; only ever shown, never run */
	pid_t pid;	  /* start: the client's child that will run the command */
	uint64_t after;	  /* snapshot: "after_ns" */
	bool services;	  /* status: with each unit's counts */
	bool force;	  /* remove */
	bool keep_files;  /* remove */
};

int control__parse_request(const char *line, size_t size, struct control_request *request,
			   struct error *err);
/* True for an array that holds nothing but strings. */
bool control__is_words(const json_t *value);

int control__address(const char *path, struct sockaddr_un *address, struct error *err);
