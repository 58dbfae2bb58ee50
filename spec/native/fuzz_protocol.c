/* Feeds the protocol any bytes, in pieces. Each request must complete exactly once, all that is written be
 * JSON, and the turn's state agree with what it holds. */
#include "check.h"
#include "protocol/protocol.h"

enum {
  MOST = 8192
};

struct watcher {
  unsigned char open[MOST], turn_ends;
  uint32_t latest;
};

static void on_event(void *context, enum event_kind kind, uint32_t id, const char *text, size_t len) {
  struct watcher *w = context;
  struct json_doc doc;
  if (kind == EVENT_REQUEST) w->open[w->latest = id]++;
  if (kind == EVENT_RESPONSE || kind == EVENT_CANCEL) CHECK(w->open[id]-- == 1);
  w->turn_ends += kind == EVENT_TURN_END && id;
  if (kind != EVENT_WRITE) return;
  CHECK(memchr(text, '\n', len) == text + len - 1 && json_parse(&doc, text, len, false));
  json_release(&doc);
}

static void check_turn(const struct turn *t, const struct watcher *w) {
  bool is_closed = t->state == TURN_CLOSED;
  CHECK(is_closed == (t->id == 0));
  CHECK(is_closed == (w->turn_ends == 1));
  CHECK((t->state == TURN_ANSWERED || t->state == TURN_RESUMED) == (t->result.len > 0));
  if (is_closed || t->state == TURN_DROPPED) CHECK(!t->unanswered.len);
  if (t->state == TURN_QUEUED || t->state == TURN_RUNNING) CHECK(t->unanswered.len);
}

/* The host may interrupt the turn, or add a message to it, at any time. */
static void act_as_host(struct protocol *p, uint8_t choice) {
  if (choice % 16 == 4) turn_mark_interrupted(p);
  if (choice % 16 == 8) turn_expect(p, "V");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static struct watcher w;
  struct protocol p;
  if (size < 2 || size > MOST) return 0;
  memset(&w, 0, sizeof w);
  protocol_init(&p, 2048, on_event, &w);
  p.mcp_only = data[0] == 'm';
  p.watch = true;
  mcp_set_answer(&p, p.mcp_only ? "" : "u", "initialize", "{\"capabilities\":{}}");
  w.open[protocol_request(&p, "{}", 2)]++;
  turn_begin(&p, data[0] & 1);
  turn_expect(&p, "U");

  for (size_t at = 2, piece = data[1] + 1U; at < size; at += piece) {
    protocol_feed(&p, (const char *)data + at, piece < size - at ? piece : size - at);
    act_as_host(&p, data[at]);
    check_turn(&p.turn, &w);
    if (!(data[at] & 1) || !w.latest) continue;
    w.open[w.latest] = 0;
    protocol_respond(&p, w.latest, data[at] & 2, "{}", 2);
  }
  protocol_free(&p);
  for (size_t id = 0; id < MOST; id++) CHECK(!w.open[id]);
  CHECK(w.turn_ends == 1);
  return 0;
}
