package com.acme;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.stream.IntStream;

/** A search service for the screenshots. Its argument is the port. */
public class Index {
    private final int[] prices = IntStream.range(0, 2_000_000).map(i -> i * 7919 % 10007).toArray();

    long scan(int low, int high) {
        long matches = 0;
        for (int price : prices) {
            if (price >= low && price < high)
                matches++;
        }
        return matches;
    }

    public static void main(String[] arguments) throws IOException {
        Index index = new Index();
        HttpServer server = HttpServer.create(
                new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
        server.createContext("/", exchange -> {
            byte[] body = Long.toString(index.scan(100, 5000)).getBytes();
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();
    }
}
