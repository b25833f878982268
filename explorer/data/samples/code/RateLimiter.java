package com.example.gateway;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** A token bucket per client: allows short bursts but holds the average rate. */
public final class RateLimiter {
    private static final double NANOS_PER_SECOND = 1_000_000_000.0;

    private final Map<String, Bucket> buckets = new HashMap<>();
    private final int capacity;
    private final double refillPerSecond;

    public RateLimiter(int capacity, double refillPerSecond) {
        if (capacity <= 0 || refillPerSecond <= 0) {
            throw new IllegalArgumentException("Capacity and refill rate must be positive");
        }
        this.capacity = capacity;
        this.refillPerSecond = refillPerSecond;
    }

    /**
     * Takes one permit if the client has any left.
     *
     * @param clientId the account making the request
     * @return true if the request may go ahead
     */
    public synchronized boolean tryAcquire(String clientId) {
        // nanoTime is monotonic, so clock adjustments cannot refill a bucket.
        long now = System.nanoTime();
        Bucket bucket = buckets.computeIfAbsent(clientId, id -> new Bucket(capacity, now));

        double elapsed = (now - bucket.updatedAt) / NANOS_PER_SECOND;
        bucket.permits = Math.min(capacity, bucket.permits + elapsed * refillPerSecond);
        bucket.updatedAt = now;

        if (bucket.permits < 1.0) {
            return false;
        }
        bucket.permits -= 1.0;
        return true;
    }

    /** Forgets clients that have been quiet for longer than {@code maxIdle}. */
    public synchronized void evictIdle(Duration maxIdle) {
        long now = System.nanoTime();
        buckets.values().removeIf(bucket -> now - bucket.updatedAt > maxIdle.toNanos());
    }

    private static final class Bucket {
        double permits;
        long updatedAt;

        Bucket(double permits, long updatedAt) {
            this.permits = permits;
            this.updatedAt = updatedAt;
        }
    }
}
