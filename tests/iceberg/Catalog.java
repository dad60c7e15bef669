// A REST catalog around the handlers of Iceberg's Java library, which parse, check and apply every request.
// It takes a port on loopback and a folder for the tables' files, and keeps their metadata in memory.

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.Executors;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.*;
import org.apache.iceberg.inmemory.InMemoryCatalog;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.RESTCatalogProperties.SnapshotMode;
import org.apache.iceberg.rest.RESTSerializers;
import org.apache.iceberg.rest.RESTUtil;
import org.apache.iceberg.rest.requests.*;

public class Catalog extends InMemoryCatalog {
    static final String PREFIX = "main";
    static final ObjectMapper JSON = new ObjectMapper()
        .setVisibility(PropertyAccessor.FIELD, JsonAutoDetect.Visibility.ANY)
        .setPropertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE);

    public static void main(String[] arguments) throws IOException {
        RESTSerializers.registerAll(JSON);
        var catalog = new Catalog();
        catalog.initialize("tests", Map.of("warehouse", "file://" + arguments[1]));
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
        server.createContext("/", catalog::serve);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }

    @Override
    protected String defaultWarehouseLocation(TableIdentifier table) {
        var location = loadNamespaceMetadata(table.namespace()).get("location");
        return location == null ? super.defaultWarehouseLocation(table) : location + "/" + table.name();
    }

    void serve(HttpExchange exchange) throws IOException {
        Object reply;
        int status = 200;
        try {
            reply = route(exchange, exchange.getRequestBody().readAllBytes());
        } catch (Exception | LinkageError error) {
            status = statusOf(error);
            if (status == 400 || status == 500) error.printStackTrace();
            var type = error.getClass().getSimpleName();
            var message = String.valueOf(error.getMessage());
            reply = Map.of("error", Map.of("message", message, "type", type, "code", status));
        }
        if (reply == null || exchange.getRequestMethod().equals("HEAD")) {
            exchange.sendResponseHeaders(status == 200 ? 204 : status, -1);
        } else {
            var body = JSON.writeValueAsBytes(reply);
            exchange.getResponseHeaders().set("Content-Type", "application/json");
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
        }
        exchange.close();
    }

    static int statusOf(Throwable error) {
        if (error instanceof NoSuchTableException || error instanceof NoSuchNamespaceException) return 404;
        if (error instanceof AlreadyExistsException || error instanceof CommitFailedException) return 409;
        var isBad = error instanceof IllegalArgumentException || error instanceof ValidationException;
        return isBad || error instanceof IOException ? 400 : 500;
    }

    Object route(HttpExchange exchange, byte[] body) throws IOException {
        var uri = exchange.getRequestURI();
        if (uri.getPath().equals("/v1/config")) {
            return Map.of("defaults", Map.of(), "overrides", Map.of("prefix", PREFIX));
        }
        var path = uri.getRawPath().replaceFirst("^/v1/" + PREFIX + "/", "").split("/");
        Namespace namespace = path.length > 1 ? RESTUtil.decodeNamespace(path[1]) : null;
        var table = path.length > 3 ? TableIdentifier.of(namespace, RESTUtil.decodeString(path[3])) : null;
        for (int name = 1; name < path.length; name += 2) path[name] = "*";
        switch (exchange.getRequestMethod() + " " + String.join("/", path)) {
            case "POST namespaces":
                return CatalogHandlers.createNamespace(this, JSON.readValue(body, CreateNamespaceRequest.class));
            case "GET namespaces/*", "HEAD namespaces/*":
                return CatalogHandlers.loadNamespace(this, namespace);
            case "POST namespaces/*/tables":
                return CatalogHandlers.createTable(this, namespace, JSON.readValue(body, CreateTableRequest.class));
            case "GET namespaces/*/tables/*", "HEAD namespaces/*/tables/*":
                var mode = "snapshots=refs".equals(uri.getQuery()) ? SnapshotMode.REFS : SnapshotMode.ALL;
                return CatalogHandlers.loadTable(this, table, mode);
            case "POST namespaces/*/tables/*":
                return CatalogHandlers.updateTable(this, table, JSON.readValue(body, UpdateTableRequest.class));
            case "DELETE namespaces/*/tables/*":
                CatalogHandlers.dropTable(this, table);
                return null;
            // Not of the protocol: it saves the tests a second JVM.
            case "POST namespaces/*/tables/*/rows":
                return new Reader().rows(loadTable(table));
            default:
                throw new IllegalArgumentException("no such route: " + exchange.getRequestMethod() + " " + uri);
        }
    }
}
