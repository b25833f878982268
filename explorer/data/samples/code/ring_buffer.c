/* Fixed-size byte queue for the serial driver. Callers do their own locking. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

struct ring_buffer {
    uint8_t *data;
    size_t capacity;
    size_t head; /* total bytes written */
    size_t tail; /* total bytes read */
};

/* The capacity must be a power of two so that a mask can wrap the indices. */
bool rb_init(struct ring_buffer *rb, uint8_t *storage, size_t capacity)
{
    if (storage == NULL || capacity == 0 || (capacity & (capacity - 1)) != 0)
        return false;

    rb->data = storage;
    rb->capacity = capacity;
    rb->head = rb->tail = 0;
    return true;
}

size_t rb_used(const struct ring_buffer *rb)
{
    /* Unsigned subtraction stays correct after the counters overflow. */
    return rb->head - rb->tail;
}

/* Returns the number of bytes stored, which is less than len when full. */
size_t rb_write(struct ring_buffer *rb, const uint8_t *src, size_t len)
{
    size_t count = MIN(len, rb->capacity - rb_used(rb));
    size_t offset = rb->head & (rb->capacity - 1);
    size_t first = MIN(count, rb->capacity - offset);

    memcpy(rb->data + offset, src, first);
    memcpy(rb->data, src + first, count - first);
    rb->head += count;
    return count;
}

/* Returns the number of bytes copied into dst, or 0 when empty. */
size_t rb_read(struct ring_buffer *rb, uint8_t *dst, size_t len)
{
    size_t count = MIN(len, rb_used(rb));
    size_t offset = rb->tail & (rb->capacity - 1);
    size_t first = MIN(count, rb->capacity - offset);

    memcpy(dst, rb->data + offset, first);
    memcpy(dst + first, rb->data, count - first);
    rb->tail += count;
    return count;
}
