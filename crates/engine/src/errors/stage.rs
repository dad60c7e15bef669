/// Where a record was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Reading,
    Processing,
    Writing,
    /// Its window had closed. This spends no budget.
    Late,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reading => "reading",
            Self::Processing => "processing",
            Self::Writing => "writing",
            Self::Late => "late",
        }
    }
}
