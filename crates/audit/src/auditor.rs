use crate::oracle::Oracle;
use crate::{
    Content, Finding, FindingKind, Outcome, Payload, Sector, Situation, Strike, Survey, cell,
};
use engine::Sparse;
use units::{Location, VirtAddr};

/// The untrusted memories of one machine, with whoever is watching them.
#[derive(Clone, Debug, Default)]
pub struct Auditor {
    /// Plans attacks from what an honest run does.
    survey: Option<Box<Survey>>,
    pub(crate) memory: Sparse<Sector>,
    pub(crate) oracle: Oracle,
    /// Whether the oracle looks for plaintext and reused pads, which costs memory.
    snooping: bool,
    reads: u64,
    planned: Option<Strike>,
    struck: bool,
    outcome: Option<Outcome>,
}

impl Auditor {
    pub fn snooping() -> Self {
        Self { snooping: true, ..Self::default() }
    }

    pub fn surveying(self, survey: Survey) -> Self {
        Self { survey: Some(survey.into()), ..self }
    }

    /// The survey, up to date with the last operation.
    #[inline]
    pub fn survey(&mut self) -> Option<&mut Survey> {
        let survey = self.survey.as_deref_mut()?;
        survey.flush();
        Some(survey)
    }

    /// Marks the start of one operation of the machine, such as a cache miss or a page move.
    #[inline]
    pub fn begin(&mut self, situation: Situation) {
        if let Some(survey) = &mut self.survey {
            survey.begin(situation);
        }
    }

    /// Reads a sector. One that was never written holds what `initial` computes.
    #[inline]
    pub fn read<P: Payload>(
        &mut self,
        at: Location,
        content: Content,
        initial: impl FnOnce() -> P,
    ) -> P {
        P::make(|| {
            if let Some(strike) = self.planned.take_if(|strike| strike.before_read == self.reads) {
                strike.edits.into_iter().for_each(|(at, bytes)| self.tamper(at, bytes));
            }
            let bytes = self.memory.get(cell(at)).unwrap_or_else(|| {
                let bytes = initial().bytes().copied().unwrap_or_default();
                self.snoop(at, content, &bytes);
                bytes
            });
            if let Some(survey) = &mut self.survey {
                survey.read(self.reads, at, content, bytes);
            }
            self.reads += 1;
            bytes
        })
    }

    #[inline]
    pub fn write<P: Payload>(&mut self, at: Location, content: Content, value: &P) {
        if let Some(&bytes) = value.bytes() {
            self.snoop(at, content, &bytes);
            let old = self.memory.slot(cell(at)).replace(bytes);
            if let Some(survey) = self.survey.as_mut().filter(|_| old != Some(bytes)) {
                survey.overwrite(at, old);
            }
        }
    }

    /// The value that the program now writes to a sector.
    #[inline]
    pub fn program_write<P: Payload>(&mut self, addr: impl FnOnce() -> VirtAddr) -> P {
        P::make(|| self.oracle.write(addr()))
    }

    /// Checks the value that the program gets from a sector.
    #[inline]
    pub fn program_read<P: Payload>(&mut self, addr: impl FnOnce() -> VirtAddr, value: &P) {
        if let Some(bytes) = value.bytes() {
            self.oracle.check_read(addr(), bytes);
            self.judge();
        }
    }

    /// The machine acted on something false, other than the value of a read.
    pub fn misled(&mut self, example: impl FnOnce() -> String) {
        self.oracle.report(FindingKind::WrongData, example);
        self.judge();
    }

    /// A scheme's check failed. That is a false alarm unless the adversary has struck.
    #[cold]
    pub fn alarm(&mut self, check: &str, at: Location) {
        if self.struck {
            self.outcome.get_or_insert(Outcome::Detected);
        } else {
            self.oracle.report(FindingKind::FalseAlarm, || {
                format!("the {check} failed at {at} with no attack")
            });
        }
    }

    pub fn findings(&self) -> &[Finding] {
        &self.oracle.findings
    }

    pub fn arm(&mut self, strike: Strike) {
        self.planned = Some(strike);
    }

    /// What the adversary sees at an address, if it has been written.
    pub fn peek(&self, at: Location) -> Option<Sector> {
        self.memory.get(cell(at))
    }

    pub fn tamper(&mut self, at: Location, bytes: Option<Sector>) {
        if !std::mem::replace(&mut self.struck, true) {
            self.oracle.findings.clear();
        }
        *self.memory.slot(cell(at)) = bytes;
    }

    pub fn has_struck(&self) -> bool {
        self.struck
    }

    /// What has come of the tampering so far.
    #[inline]
    pub fn outcome(&self) -> Outcome {
        self.outcome.unwrap_or(Outcome::Harmless)
    }

    fn judge(&mut self) {
        if self.struck
            && self.findings().iter().any(|finding| finding.kind == FindingKind::WrongData)
        {
            self.outcome.get_or_insert(Outcome::Undetected);
        }
    }

    fn snoop(&mut self, at: Location, content: Content, bytes: &Sector) {
        if self.snooping {
            self.oracle.observe(at, content, bytes);
        }
    }
}
