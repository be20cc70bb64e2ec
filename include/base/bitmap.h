/*
 * bitmap.h
 *	  Bitmaps of a fixed size, in memory that the caller provides.
 *
 * The server's Bitmapset allocates for itself and counts in int, so it can
 * neither live in shared memory nor hold every block number.
 */
#ifndef KILLIDX_BASE_BITMAP_H
#define KILLIDX_BASE_BITMAP_H

#define KI_BITMAP_BYTES(bits) \
	(((Size) (bits) + BITS_PER_BYTE - 1) / BITS_PER_BYTE)

static inline void
ki_set_bit(uint8 *bitmap, uint32 number)
{
	bitmap[number / BITS_PER_BYTE] |= 1 << number % BITS_PER_BYTE;
}

static inline bool
ki_test_bit(const uint8 *bitmap, uint32 number)
{
	return (bitmap[number / BITS_PER_BYTE] & 1 << number % BITS_PER_BYTE) != 0;
}

#endif /* KILLIDX_BASE_BITMAP_H */
