/* The CLI's stream-json protocol, without I/O and without Lua: it is fed bytes and gives events.
 *
 * Every request completes exactly once. One of ours gets one EVENT_RESPONSE, empty if the protocol ends
 * first. One of the peer's is either answered by protocol_respond or withdrawn by EVENT_CANCEL. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "protocol/framer.h"

/* X(constant, name). `id` and `text` of each event are as commented. */
#define PROTOCOL_EVENTS(X)                                                                                   \
  X(EVENT_WRITE, "write")       /* text: a line for the peer, with its newline */                            \
  X(EVENT_MESSAGE, "message")   /* id: the turn, or 0 outside any; text: a line that may not be JSON */      \
  X(EVENT_INTERIM, "interim")   /* id: the turn; text: a result that more work follows */                    \
  X(EVENT_RESULT, "result")     /* id: the turn; text: its last result */                                    \
  X(EVENT_TURN_END, "turn_end") /* id: the turn, or 0; text: its last result again, if it had one */         \
  X(EVENT_RESPONSE, "response") /* id: our request; text: the frame */                                       \
  X(EVENT_REQUEST, "request")   /* id: the peer's request; text: the frame */                                \
  X(EVENT_CANCEL, "cancel")     /* id: the peer's request */                                                 \
  X(EVENT_RETRY, "retry")       /* text: a message that says that the CLI will try the API again */          \
  X(EVENT_OUTCOME, "outcome")   /* text: a message that says how tool calls ended; only if watched */        \
  X(EVENT_MIRROR, "mirror")     /* text: a frame with new lines of a transcript */                           \
  X(EVENT_BATCH, "batch")       /* text: a list of MCP messages, for the host to feed one by one */          \
  X(EVENT_READ, "read")         /* text: any line, before it is routed; only if traced */                    \
  X(EVENT_JUNK, "junk")         /* text: a line that is not JSON */                                          \
  X(EVENT_LIMIT, "limit")       /* text: which limit was passed; the protocol has ended */                   \
  X(EVENT_BROKEN, "protocol")   /* text: what could not be understood; the protocol has ended */             \
  X(EVENT_STDERR, "stderr")     /* this and the rest are not the protocol's own: see connection.h */         \
  X(EVENT_TIMEOUT, "timeout")                                                                                \
  X(EVENT_EXIT, "exit")

#define AS_CONSTANT(constant, name) constant,
enum event_kind {
  PROTOCOL_EVENTS(AS_CONSTANT)
};
#undef AS_CONSTANT

/* Must not call back into the protocol. `text` lasts for the call. */
typedef void protocol_sink(void *context, enum event_kind kind, uint32_t id, const char *text, size_t len);

/* Why a turn that has its answer has not ended. */
enum lingering {
  LINGER_NONE,
  LINGER_FOR_IDLE,
  LINGER_FOR_SHELLS
};

/* Where a turn stands. turn.c has the transitions. */
enum turn_state {
  TURN_CLOSED,   /* there is none */
  TURN_QUEUED,   /* the CLI is finishing earlier work, so the messages that come are not this turn's */
  TURN_OPEN,     /* they are this turn's, but the CLI has not said that it began one of ours */
  TURN_RUNNING,  /* it has said so */
  TURN_DROPPED,  /* it then cancelled all of our messages, and may give no result */
  TURN_ANSWERED, /* there is a result, which is held back until the CLI has nothing more to do */
  TURN_RESUMED   /* the CLI went back to work after that result */
};

struct turn {
  enum turn_state state;
  uint32_t id;              /* 0 while it is closed */
  bool wait_for_shells;     /* it lasts while background shells run */
  bool interrupted;         /* it was interrupted, so it waits for no background work */
  bool result_reported;     /* `result` has gone out as an interim one */
  struct buffer unanswered; /* uuids of our messages, each terminated */
  struct buffer result;
};

struct protocol {
  protocol_sink *sink;
  void *context;
  bool mcp_only;     /* the peer is a plain MCP client of the one server */
  bool trace, watch; /* give EVENT_READ; give EVENT_OUTCOME */
  bool ended;
  struct framer framer;
  struct buffer frame; /* the line being composed */

  uint32_t last_id;
  struct request *asked, *serving;
  size_t serving_count, people_asked;
  struct mcp_answer *answers;

  struct turn turn;
  bool reports_state, reports_lifecycle, idle;
  size_t agents, shells; /* background tasks now */
  bool had_tasks;
  bool model_replied; /* an assistant message has come since the host cleared this */
};

enum {
  PROTOCOL_MAX_SERVING = 4096
};
/* On the wire, the id of one of our requests is this and its number. */
#define PROTOCOL_ID_PREFIX "luagent-"
#define PROTOCOL_TOO_DEEP "a line from the CLI is nested over 1000 deep"

void protocol_init(struct protocol *p, size_t line_limit, protocol_sink *sink, void *context);
void protocol_feed(struct protocol *p, const char *data, size_t len);
/* Completes everything that is open. Nothing is read or written afterwards. */
void protocol_end(struct protocol *p);
void protocol_free(struct protocol *p);
/* For a line that does not parse, which that of an EVENT_REQUEST may not. Returns whether it ends everything.
 */
bool protocol_reject(struct protocol *p, const char *line, size_t len);

/* `json` is always one valid JSON value on one line. */
void protocol_send(struct protocol *p, const char *json, size_t len);
/* Returns the request's id, or 0 if the protocol has ended. */
uint32_t protocol_request(struct protocol *p, const char *json, size_t len);
/* Tells the peer that we no longer wait for a request, and completes it. */
void protocol_withdraw(struct protocol *p, uint32_t id);
/* `json` is the answer; if not `ok`, a message (for MCP, an error object). Ignored for a withdrawn request.
 */
void protocol_respond(struct protocol *p, uint32_t id, bool ok, const char *json, size_t len);

/* Opens a turn; there is one at a time. Returns its id, or 0 if one is open or the protocol has ended. */
uint32_t turn_begin(struct protocol *p, bool wait_for_shells);
/* The open turn lasts until the message with this uuid has been answered or dropped. */
void turn_expect(struct protocol *p, const char *uuid);
enum lingering turn_linger(const struct protocol *p);
/* The open turn waits for no background work any more. Returns false if it had been told so before. */
bool turn_mark_interrupted(struct protocol *p);
/* Ends the open turn with the result that it has. */
void turn_settle(struct protocol *p);

/* Sets the fixed result of an MCP method. A server exists once it has one for "initialize". A NULL `json`
 * removes the answer. Calls of tools and reads of resources come as EVENT_REQUEST. */
void mcp_set_answer(struct protocol *p, const char *server, const char *method, const char *json);
