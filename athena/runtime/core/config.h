// The settings, each given with -D. The defaults are those of the paper's table 6.2.
#ifndef ATHENA_CONFIG_H
#define ATHENA_CONFIG_H

#define ATHENA_MODE_off 1
#define ATHENA_MODE_baseline 2
#define ATHENA_MODE_basic 3
#define ATHENA_MODE_mot 4
#define ATHENA_MODE_mst 5

#define ATHENA_CIPHER_chacha20 1
#define ATHENA_CIPHER_aes 2

#ifndef ATHENA_MODE
#define ATHENA_MODE mot
#endif
#ifndef ATHENA_SMR_SIZE
#define ATHENA_SMR_SIZE 131072
#endif
#ifndef ATHENA_BLOCK_SIZE
#define ATHENA_BLOCK_SIZE 256
#endif
#ifndef ATHENA_WAYS  // 0 is fully associative.
#define ATHENA_WAYS 0
#endif
#ifndef ATHENA_MEMO_ENTRIES
#define ATHENA_MEMO_ENTRIES 20
#endif
#ifndef ATHENA_MST_REGIONS
#define ATHENA_MST_REGIONS 4
#endif
#ifndef ATHENA_CIPHER  // The paper has AES.
#define ATHENA_CIPHER chacha20
#endif
#ifndef ATHENA_DAES
#define ATHENA_DAES 0
#endif
#ifndef ATHENA_DAES_SETS  // The paper says "a few".
#define ATHENA_DAES_SETS 4
#endif

#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)
#define QUOTE_TOKENS(a) #a
#define QUOTE(a) QUOTE_TOKENS(a)

#define MODE_IS(name) (JOIN(ATHENA_MODE_, ATHENA_MODE) == ATHENA_MODE_##name)
#define HAS_SMR (MODE_IS(basic) || MODE_IS(mot) || MODE_IS(mst))

// The baseline's blocks are the size of AES's, and DAES is built on it.
#define CIPHER_IS(name) (JOIN(ATHENA_CIPHER_, ATHENA_CIPHER) == ATHENA_CIPHER_##name)
#define USES_CHACHA20 (CIPHER_IS(chacha20) && HAS_SMR && !ATHENA_DAES)

#if MODE_IS(off)
#define PROTECTS 0
#else
#define PROTECTS 1
#endif

#if HAS_SMR
#define BLOCK_SIZE ATHENA_BLOCK_SIZE
#else
#define BLOCK_SIZE 16
#endif
#define BLOCK_WORDS (BLOCK_SIZE / 4)
#define SLOTS (ATHENA_SMR_SIZE / BLOCK_SIZE)
#define WAYS (ATHENA_WAYS ? ATHENA_WAYS : SLOTS)

#if MODE_IS(mst)
#define WINDOWS ATHENA_MST_REGIONS
#define RECORD_SIZE 32  // The smallest subregion of the MPU.
#else
#define WINDOWS 0
#define RECORD_SIZE 0
#endif

// Inlined code is only right for the settings that it was compiled with. These names hold them,
// so that a mismatch fails the link.
#define MEMO_TABLE \
  JOIN(JOIN(athena_mot_block, ATHENA_BLOCK_SIZE), JOIN(_entries, ATHENA_MEMO_ENTRIES))
#define TLB JOIN(athena_tlb_block, ATHENA_BLOCK_SIZE)
#define MST_MARK JOIN(athena_mst_block, ATHENA_BLOCK_SIZE)

#if !defined(__ARM_ARCH_7EM__)
#error "ATHENA needs an Armv7E-M core: a Cortex-M4 or a Cortex-M7"
#elif !HAS_SMR && !MODE_IS(off) && !MODE_IS(baseline)
#error "ATHENA_MODE must be off, baseline, basic, mot or mst"
#elif !CIPHER_IS(chacha20) && !CIPHER_IS(aes)
#error "ATHENA_CIPHER must be chacha20 or aes"
#elif !HAS_SMR && ATHENA_DAES
#error "ATHENA_DAES needs the mode basic, mot or mst"
#elif BLOCK_SIZE < 16 || BLOCK_SIZE > 4096 || (BLOCK_SIZE & (BLOCK_SIZE - 1))
#error "ATHENA_BLOCK_SIZE must be a power of two from 16 to 4096"
#elif HAS_SMR && (ATHENA_SMR_SIZE % BLOCK_SIZE || SLOTS < 1 || SLOTS > 32768 || SLOTS % WAYS)
#error "ATHENA_SMR_SIZE must hold 1 to 32768 blocks, in whole sets of ATHENA_WAYS"
#elif MODE_IS(mot) && (ATHENA_MEMO_ENTRIES < 1 || ATHENA_MEMO_ENTRIES >= WAYS)
#error "each memo entry locks a block, so ATHENA_MEMO_ENTRIES must be fewer than the ways"
#elif MODE_IS(mst) && (WINDOWS < 1 || WINDOWS > 15)
#error "ATHENA_MST_REGIONS must be from 1 to 15"
#elif ATHENA_DAES && ATHENA_DAES_SETS < 1
#error "ATHENA_DAES_SETS must be at least 1"
#endif

#endif
