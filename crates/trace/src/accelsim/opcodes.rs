//! What each SASS opcode, from Kepler's to Hopper's, means for timing. The names are those of the
//! instruction set reference in NVIDIA's "CUDA Binary Utilities".

use super::Approximation;
use crate::{AccessKind, OpClass};

#[derive(Clone, Copy)]
pub struct Opcode {
    pub role: Role,
    /// For each lane: of its access, or else of its result.
    pub bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Compute(OpClass),
    /// An absent space means that the address decides.
    Access(AccessKind, Option<Memory>),
    Barrier {
        wait: bool,
    },
    ClusterBarrier,
    Fence,
    Exit,
    /// A copy from global to shared memory, the end of a group of them, and a wait for groups.
    AsyncCopy(AccessKind),
    CommitCopies,
    AwaitCopies,
    /// Has the copies so far arrive at an mbarrier when they end.
    ReportCopies,
    AwaitMbarrier,
    /// By the tensor memory accelerator, from or to global memory.
    BulkCopy(AccessKind),
    /// As much work for each warp as so many of [`OpClass::TensorHalf`].
    WarpgroupMma(u8),
    /// It only takes its turn to issue.
    Approximated(Approximation),
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Global,
    Shared,
    Local,
}

const CLASSES: [(OpClass, &str); 15] = [
    (
        OpClass::Simple,
        "MOV MOV32I MOVM S2R CS2R S2UR R2UR R2P P2R B2R R2B LEPC NOP SEL FSEL PRMT SGXT BMSK BREV \
         BFE BFI FLO POPC LOP LOP3 LOP32I PLOP3 PSET PSETP CSET CSETP SHF SHL SHR ISET ISETP ICMP \
         IABS FSET FSETP FCMP FCHK HSET2 HSETP2 F2FP F2IP I2FP I2I I2IP RRO VOTE \
         VOTEU MATCH REDUX ELECT CCTL CCTLL CCTLT QSPC ERRBAR CGAERRBAR PMTRIG GETLMEMBASE \
         SETLMEMBASE SETCTAID TEXDEPBAR UMOV USEL UPRMT USGXT UBMSK UBREV UFLO UPOPC ULOP \
         ULOP3 ULOP32I UPLOP3 UPSETP USHF USHL USHR UISETP UP2UR UR2UP UCLEA UF2FP UIADD3 UIMAD ULEA \
         WARPGROUP WARPGROUPSET UCGABAR_ARV USETMAXREG USETSHMSZ UTMACCTL ACQBULK PREEXIT",
    ),
    (
        OpClass::Branch,
        "BRA BRX BRXU JMP JMX JMXU CALL CAL JCAL RET PRET SSY SYNC PBK BRK PCNT CONT PEXIT BSSY \
         BSYNC BREAK BMOV WARPSYNC YIELD NANOSLEEP BPT KILL RPCMOV RTT ENDCOLLECTIVE",
    ),
    (OpClass::IntAdd, "IADD IADD3 IADD32I ISCADD ISCADD32I LEA VIADD VADD VABSDIFF VABSDIFF4 ISAD"),
    (OpClass::IntMinMax, "IMNMX VIMNMX VIMNMX3 VIADDMNMX VMNMX"),
    (OpClass::IntMul, "IMUL IMUL32I"),
    (OpClass::IntMad, "IMAD IMAD32I IMADSP XMAD VMAD IDP IDP4A"),
    (OpClass::Shuffle, "SHFL"),
    (OpClass::F32Add, "FADD FADD32I FMUL FMUL32I FSWZADD HADD2 HADD2_32I HMUL2 HMUL2_32I"),
    (OpClass::F32MinMax, "FMNMX HMNMX2"),
    (OpClass::F32Fma, "FFMA FFMA32I HFMA2 HFMA2_32I"),
    (OpClass::F64Arithmetic, "DADD DMUL DFMA DSET DSETP DMNMX"),
    (OpClass::Special, "MUFU"),
    (OpClass::Convert, "F2F F2I I2F FRND"),
    (OpClass::Tensor, "BMMA DMMA"),
    (OpClass::Constant, "LDC ULDC LDCU"),
];

impl Opcode {
    pub fn parse(text: &str) -> Self {
        use {AccessKind::*, Approximation::*, Memory::*};
        let (name, modifiers) = text.split_once('.').unwrap_or((text, ""));
        let has = |wanted: &[&str]| modifiers.split('.').any(|word| wanted.contains(&word));
        // Volta marks plain loads `.SYS` too.
        let coherent = has(&["STRONG"]) && has(&["GPU", "SYS"]) || has(&["CG", "CV", "BYPASS"]);
        let load = if coherent { UncachedLoad } else { Load };
        let role = match name {
            "LD" => Role::Access(load, None),
            "LDG" => Role::Access(load, Some(Global)),
            "LDL" => Role::Access(Load, Some(Local)),
            "LDS" | "LDSM" => Role::Access(Load, Some(Shared)),
            "ST" => Role::Access(Store, None),
            "STG" => Role::Access(Store, Some(Global)),
            "STL" => Role::Access(Store, Some(Local)),
            "STS" | "STSM" => Role::Access(Store, Some(Shared)),
            "ATOM" => Role::Access(Atomic, None),
            "ATOMG" | "RED" | "REDG" => Role::Access(Atomic, Some(Global)),
            "ATOMS" => Role::Access(Atomic, Some(Shared)),
            "LDGSTS" => Role::AsyncCopy(load),
            "LDGDEPBAR" | "UTMACMDFLUSH" => Role::CommitCopies,
            "DEPBAR" => Role::AwaitCopies,
            "ARRIVES" => Role::ReportCopies,
            "SYNCS" if has(&["PHASECHK"]) => Role::AwaitMbarrier,
            // As an access it would queue behind bulk copies, which a GPU makes in a unit apart.
            "SYNCS" => Role::Compute(OpClass::Simple),
            // The destination's space comes first.
            "UBLKCP" | "UBLKRED" if modifiers.starts_with("S.S") => Role::Approximated(Clusters),
            "STAS" | "REDAS" => Role::Approximated(Clusters),
            "UBLKCP" if modifiers.starts_with("S.G") => Role::BulkCopy(UncachedLoad),
            "UBLKCP" if modifiers.starts_with("G.S") => Role::BulkCopy(Store),
            "UTMALDG" => Role::BulkCopy(UncachedLoad),
            "UTMASTG" => Role::BulkCopy(Store),
            "UTMAREDG" | "UBLKRED" => Role::BulkCopy(Atomic),
            "UTMAPF" | "UBLKPF" => Role::Approximated(Prefetches),
            "CCTL" if has(&["PF1", "PF2"]) => Role::Approximated(Prefetches),
            "HMMA" | "IMMA" => Role::Compute(mma_class(name, modifiers)),
            "HGMMA" | "IGMMA" | "BGMMA" | "QGMMA" => {
                mma_pieces(modifiers).map_or(Role::Unknown, Role::WarpgroupMma)
            }
            "BAR" => Role::Barrier { wait: !has(&["ARV"]) },
            "UCGABAR_WAIT" => Role::ClusterBarrier,
            // It orders shared memory for the copies that follow, and waits for no load.
            "FENCE" if has(&["VIEW"]) => Role::Compute(OpClass::Simple),
            "MEMBAR" | "FENCE" => Role::Fence,
            "EXIT" => Role::Exit,
            _ => {
                let found =
                    CLASSES.iter().find(|(_, names)| names.split(' ').any(|each| each == name));
                found.map_or(Role::Unknown, |&(class, _)| Role::Compute(class))
            }
        };
        let stated =
            modifiers.split('.').find_map(|word| match word.trim_start_matches(['U', 'S', 'F']) {
                "8" => Some(1),
                "16" if name != "LDSM" && name != "STSM" => Some(2),
                "64" | "WIDE" => Some(8),
                "128" => Some(16),
                "256" => Some(32),
                _ => None,
            });
        let bytes = match role {
            Role::Compute(OpClass::F64Arithmetic) => 8,
            // The widths in a shift's or a conversion's name may be those of its sources.
            Role::Compute(_) if !has(&["WIDE", "64"]) => 4,
            _ => stated.unwrap_or(4),
        };
        Self { role, bytes }
    }
}

/// As with PTX's `mma`, a tensor core takes as long for as many bits of any type.
fn mma_class(name: &str, modifiers: &str) -> OpClass {
    let has = |wanted: &[&str]| modifiers.split('.').any(|word| wanted.contains(&word));
    let is_half = match name {
        // Volta takes up to four steps for 1,024 multiply-adds.
        _ if has(&["STEP1", "STEP2", "STEP3"]) => return OpClass::Simple,
        _ if has(&["SP"]) => true,
        "HMMA" => has(&["16816"]) || has(&["1688"]) && has(&["TF32"]),
        _ if has(&["S4", "U4"]) => has(&["16864"]),
        _ => has(&["16832"]),
    };
    if is_half { OpClass::TensorHalf } else { OpClass::TensorQuarter }
}

/// Of a shape 64xNxK, each warp has 16 rows, and K is 256 bits in every type.
fn mma_pieces(modifiers: &str) -> Option<u8> {
    let shape = modifiers.split('.').find_map(|word| word.strip_prefix("64x"))?;
    let columns: u16 = shape.split_once('x')?.0.parse().ok()?;
    (8..=256).contains(&columns).then_some(columns.div_ceil(8) as u8)
}
