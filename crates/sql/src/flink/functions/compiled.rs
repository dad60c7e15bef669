//! An argument that must be compiled before it is used, such as a pattern.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::common::Result;

use crate::flink::{call::Call, value::Value};

type Compile<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

pub struct Compiled<T> {
    index: usize,
    compile: Box<Compile<T>>,
    constant: Option<T>,
    /// Neighbouring rows often have the same text.
    last: Mutex<Option<(String, Arc<T>)>>,
}

impl<T> Compiled<T> {
    /// A literal is compiled at once, so that a bad one is refused with the SQL. `usual` stands for a missing argument.
    pub fn new(
        call: &Call,
        index: usize,
        usual: &str,
        compile: impl Fn(&str) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let text = if index < call.args.len() { call.text(index).ok() } else { Some(usual) };
        Ok(Self {
            index,
            constant: text.map(&compile).transpose()?,
            compile: Box::new(compile),
            last: Mutex::default(),
        })
    }

    /// Calls `work` with what is compiled of this row's argument.
    pub fn with<R>(&self, row: &[Value], work: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        if let Some(constant) = &self.constant {
            return work(constant);
        }
        let (text, mut last) = (row[self.index].text(), self.last.lock().unwrap_or_else(PoisonError::into_inner));
        let compiled = match &*last {
            Some((last, compiled)) if last == text => compiled.clone(),
            _ => last.insert((text.to_owned(), Arc::new((self.compile)(text)?))).1.clone(),
        };
        drop(last);
        work(&compiled)
    }
}
