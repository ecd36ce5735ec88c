/* pressure.c: leaves bytes in the kernel, where they slow the sender down, rather than refuse a request.
 *
 * A connection waits only for something that makes progress without it: the ingest workers, or the one favoured
 * connection, which is never held back for the size of its body. */
#include "base/stat.h"
#include "server/net/edge.h"

/* Waiting uploads and unfinished bodies may each take this fraction of the root budget. */
enum { BACKLOG_FRACTION = 16, RECEIVING_FRACTION = 16, LARGE_BODY = 64 << 10 };
/* How many paused connections one call looks at, so that thousands of them cost no more than a few. */
enum { MOST_EXAMINED = 64 };

BS_GAUGE(paused_count, "basalt_paused_connections", "Connections that are not being read, for lack of memory.")

bool bs_pressure_is_high(const bs_server *server)
{
    return bs_queue_backlog(server->queues[BS_INGEST]) > server->host.app->memory->limit / BACKLOG_FRACTION;
}

static bool must_wait(bs_connection *connection)
{
    bs_server *server = connection->server;
    size_t received = 0;
    bool uploading = false;
    for (const bs_exchange *x = connection->exchanges; x; x = x->link.next) {
        received += x->link.received;
        uploading |= x->link.stage == BS_RECEIVING && !x->failed && x->match.route;
    }
    if (!uploading)
        return false;
    /* At first only a flow that is part of the backlog waits for it. At twice the size, every large body does. */
    if (bs_pressure_is_high(server) && bs_queue_flow_backlog(server->queues[BS_INGEST], connection->flow))
        return true;
    size_t budget = server->host.app->memory->limit;
    if (received < LARGE_BODY)
        return false;
    if (bs_queue_backlog(server->queues[BS_INGEST]) > budget / BACKLOG_FRACTION * 2)
        return true;
    if (server->receiving <= budget / RECEIVING_FRACTION)
        return false;
    if (!server->favoured)
        server->favoured = connection;
    return server->favoured != connection;
}

static void enlist(bs_server *server, bs_connection *connection)
{
    connection->next_paused = NULL;
    *(server->first_paused ? &server->last_paused->next_paused : &server->first_paused) = connection;
    server->last_paused = connection;
}

void bs_pressure_apply(bs_connection *connection)
{
    if (connection->paused || connection->closing || !must_wait(connection))
        return;
    enlist(connection->server, connection);
    connection->paused = true;
    bs_stat_add(&paused_count, 1);
    bs_connection_update(connection);
}

void bs_pressure_relieve(bs_server *server, size_t most)
{
    const bs_connection *last = server->last_paused, *connection = NULL;
    for (size_t left = BS_MAX(most, (size_t)MOST_EXAMINED); left && most && server->first_paused && connection != last;
         left--) {
        bs_connection *first = server->first_paused;
        connection = first;
        server->first_paused = first->next_paused;
        if (must_wait(first)) {
            enlist(server, first);
            continue;
        }
        first->paused = false;
        bs_stat_add(&paused_count, -1);
        bs_connection_update(first);
        most--;
    }
}

void bs_pressure_forget(bs_connection *connection)
{
    bs_server *server = connection->server;
    if (server->favoured == connection)
        server->favoured = NULL;
    if (!connection->paused)
        return;
    bs_connection *before = NULL;
    for (bs_connection *at = server->first_paused; at != connection; at = at->next_paused)
        before = at;
    *(before ? &before->next_paused : &server->first_paused) = connection->next_paused;
    if (server->last_paused == connection)
        server->last_paused = before;
    connection->paused = false;
    bs_stat_add(&paused_count, -1);
}
