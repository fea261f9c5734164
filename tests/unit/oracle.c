/* Node's order, against Node's own lists: the same random script is played on both. */
#include <timerscope/loop.h>

#include "tests/support/run.h"

enum { LINES = 400, TIMERS = 4 * LINES + 20, SCRIPTS = 25 };

struct player {
    struct tms_loop *loop;
    char **lines;
    guint next;
    struct tms_task tasks[TIMERS];
    char kinds[TIMERS];
    GString *log;
};

static char *random_script(GRand *random)
{
    static const int delays[] = {0, 1, 1, 2, 3, 5, 5, 10, 10, 10, 15, 20, 30, 50};
    GString *script = g_string_new(NULL);
    int made = 0;
    for (int line = 0; line < LINES; line++) {
        for (int calls = line ? g_rand_int_range(random, 0, 4) : 20; calls > 0; calls--) {
            char call = "ttttiimccrrruuw"[made ? g_rand_int_range(random, 0, 15) : 0];
            int id = strchr("tim", call) ? made++ : g_rand_int_range(random, MAX(made - 12, 0), made);
            int value = call == 'u' ? g_rand_boolean(random)
                                    : delays[g_rand_int_range(random, 0, G_N_ELEMENTS(delays))];
            g_string_append_printf(script, "%c%d:%d ", call, id, value);
        }
        g_string_append(script, line + 1 < LINES ? "\n" : "");
    }
    return g_string_free(script, FALSE);
}

static tms_status on_task(struct tms_task *task);

static void make_call(struct player *player, char call, long id, tms_span value)
{
    struct tms_task *task = &player->tasks[id];
    bool is_timer = player->kinds[id] == 't' || player->kinds[id] == 'i';
    if (strchr("tim", call)) {
        tms_task_init(task, player->loop, NULL, on_task, player);
        player->kinds[id] = call;
    }
    if (call == 't')
        tms_task_after(task, value);
    else if (call == 'i')
        tms_task_every(task, value, TMS_FROM_START);
    else if (call == 'm')
        tms_task_immediate(task);
    else if (call == 'w')
        tms_loop_work(player->loop, value);
    else if (is_timer && call == 'c')
        tms_task_cancel(task);
    else if (is_timer && call == 'r')
        tms_task_refresh(task);
    else if (is_timer)
        tms_task_set_ref(task, value);
}

static void play_line(struct player *player)
{
    for (char *at = player->lines[player->next++]; *at; at++) {
        char call = *at;
        long id = strtol(at + 1, &at, 10);
        make_call(player, call, id, strtol(at + 1, &at, 10) * TMS_MS);
    }
}

static tms_status on_task(struct tms_task *task)
{
    struct player *player = task->data;
    long id = task - player->tasks;
    g_string_append_printf(player->log, "%d %c%ld\n", (int)(tms_loop_elapsed(player->loop) / TMS_MS),
                           player->kinds[id], id);
    if (player->next < LINES)
        play_line(player);
    else
        for (long each = 0; each < TIMERS; each++)
            make_call(player, 'c', each, 0);
    return TMS_OK;
}

TEST_WITH(the_loop_runs_timers_in_the_order_and_at_the_times_that_node_does, 1, with_oracle)
{
    g_autoptr(GRand) random = test_random();
    size_t compared = 0;
    for (int round = 0; round < SCRIPTS; round++) {
        g_autofree char *script = random_script(random);
        write_file("script.txt", script);
        g_autofree char *expected = output_of("node --expose-internals --no-warnings -r " SOURCE(
            "tests/oracle/virtual-node.js") " " SOURCE("tests/oracle/scripted.js") " script.txt");
        g_auto(GStrv) lines = g_strsplit(script, "\n", -1);
        g_autoptr(GString) log = g_string_new(NULL);
        g_autofree struct player *player = g_new(struct player, 1);
        *player = (struct player){.loop = tms_loop_new(NULL, NULL), .lines = lines, .log = log};
        play_line(player);
        tms_loop_run(player->loop);
        tms_loop_free(player->loop, NULL);
        size_t same = 0;
        while (log->str[same] && log->str[same] == expected[same])
            same++;
        size_t from = same > 60 ? same - 60 : 0;
        ck_assert_msg(log->str[same] == expected[same],
                      "script %d parts at byte %zu:\n%.120s\nbut Node:\n%.120s", round, same, log->str + from,
                      expected + from);
        compared += player->next;
    }
    ck_assert_uint_gt(compared, SCRIPTS * LINES / 2);
}
